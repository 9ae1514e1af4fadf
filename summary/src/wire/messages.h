// The two forms of a protobuf message.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace google::protobuf {
class Message;
}

namespace gradweave {

/// Whether `bytes` are such a message. Unlike protobuf's own call, it takes any length.
bool parse_binary(std::string_view bytes, google::protobuf::Message& message);
/// The same for bytes that it knows where to find.
using BinaryParser = std::function<bool(google::protobuf::Message& message)>;
/// These throw if the message is over protobuf's limit of 2 GiB.
void check_message_size(size_t size);
std::string to_binary(const google::protobuf::Message& message);

enum class UnknownFields { skip, refuse };

/// Throws with the line and the column. Passes over a byte-order mark.
void parse_text(std::string_view text, google::protobuf::Message& message, UnknownFields unknown);
std::string to_text(const google::protobuf::Message& message);

}  // namespace gradweave
