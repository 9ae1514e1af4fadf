// Errors with formatted messages. Shapes and dtypes can be formatted directly.
#pragma once

#include <fmt/core.h>
#include <gradweave/core/dtype.h>
#include <gradweave/core/error.h>
#include <gradweave/core/shape.h>

template <class T>
requires std::same_as<T, gradweave::Shape> || std::same_as<T, gradweave::DType>
struct fmt::formatter<T> {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", gradweave::to_string(value));
  }
};

namespace gradweave {

[[noreturn]] void throw_formatted(fmt::string_view format, fmt::format_args arguments);

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw_formatted(format, fmt::make_format_args(arguments...));
}

/// "[1, -1, 3]"
std::string list_text(const std::vector<int64_t>& numbers);

/// Call in a catch block. Rethrows an Error or a lack of memory as "Type 'name': message".
[[noreturn]] void rethrow_at_node(std::string_view type, std::string_view name);

}  // namespace gradweave
