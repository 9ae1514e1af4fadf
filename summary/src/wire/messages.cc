#include "wire/messages.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <climits>
#include <tuple>

#include "core/fail.h"

namespace gradweave {
namespace {

namespace pb = google::protobuf;

/// Without one of these, protobuf prints errors and skipped fields itself.
class FirstError : public pb::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, int column, const std::string& message) override { keep(line, column, message); }
#else
  void RecordError(int line, int column, absl::string_view message) override {
    keep(line, column, std::string(message));
  }
#endif
  std::string text;

 private:
  void keep(int line, int column, const std::string& message) {
    if (text.empty()) text = fmt::format("line {}, column {}: {}", line + 1, column + 1, message);
  }
};

}  // namespace

bool parse_binary(std::string_view bytes, pb::Message& message) {
  return bytes.size() <= INT_MAX && message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

void check_message_size(size_t size) {
  if (size > INT_MAX) fail("{} bytes are too many for one record: the format ends at 2 GiB", size);
}

std::string to_binary(const pb::Message& message) {
  const size_t size = message.ByteSizeLong();
  check_message_size(size);
  std::string bytes(size, '\0');
  std::ignore = message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(bytes.data()));
  return bytes;
}

void parse_text(std::string_view text, pb::Message& message, UnknownFields unknown) {
  constexpr int deepest_nesting = 100;
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) fail("it is UTF-16; save it as UTF-8");
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(unknown == UnknownFields::skip);
  parser.SetRecursionLimit(deepest_nesting);
  if (!parser.ParseFromString(std::string(text), &message)) fail("{}", error.text);
}

std::string to_text(const pb::Message& message) {
  pb::TextFormat::Printer printer;
  printer.SetHideUnknownFields(true);
  std::string text;
  if (!printer.PrintToString(message, &text)) fail("the message cannot be written as text");
  return text;
}

}  // namespace gradweave
