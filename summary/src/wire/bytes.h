// Integers as files have them: little-endian, as protobuf's varints, and as text.
#pragma once

#include <gradweave/core/tensor.h>

#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "core/fail.h"

namespace gradweave {

static_assert(std::endian::native == std::endian::little, "tensors are stored as they lie in memory");

/// The integer at the start of `bytes`, which must be long enough.
template <class T>
T load(std::string_view bytes) {
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

template <class T>
void append_fixed(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void append_varint(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

/// Nothing unless all of `text` is a decimal number that fits.
template <class T>
std::optional<T> parse_integer(std::string_view text) {
  T value = 0;
  const auto [stop, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  return problem == std::errc() && stop == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// The storage of a tensor of numbers.
inline std::string_view bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), tensor.byte_size()};
}

/// Takes fields off the front of untrusted bytes, and throws at their end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail("a field of {} bytes runs past the end", count);
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(1)[0]);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    fail("a number has more than 64 bits");
  }

 private:
  std::string_view rest_;
};

}  // namespace gradweave
