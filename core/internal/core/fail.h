// Errors with formatted messages. Shapes and dtypes can be formatted directly.
#pragma once

#include <fmt/core.h>
#include <gradweave/core/dtype.h>
#include <gradweave/core/error.h>
#include <gradweave/core/shape.h>

#include "core/origin.h"

template <class T>
requires std::same_as<T, gradweave::Shape> || std::same_as<T, gradweave::DType>
struct fmt::formatter<T> {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", gradweave::to_string(value));
  }
};

namespace gradweave {

/// What the library throws. Lines are looked up only if `what()` is called, so pass `reason()` on.
class LocatedError : public Error {
 public:
  /// `node` is the origin of the node that is at fault, if one is.
  explicit LocatedError(const std::string& reason, Origin node = {});

  const char* what() const noexcept override;

 private:
  friend Origin origin_of(const Error& error, const Origin& fallback);
  struct Lines;
  std::shared_ptr<Lines> lines_;
};

/// That of the node which the error is about.
Origin origin_of(const Error& error, const Origin& fallback = {});

[[noreturn]] void throw_formatted(fmt::string_view format, fmt::format_args arguments);

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw_formatted(format, fmt::make_format_args(arguments...));
}

/// The same for the fault of a node that was built earlier.
template <class... Arguments>
[[noreturn]] void fail_at(const Origin& node, fmt::format_string<Arguments...> format,
                          Arguments&&... arguments) {
  throw LocatedError(fmt::vformat(format, fmt::make_format_args(arguments...)), node);
}

/// "[1, -1, 3]"
std::string list_text(const std::vector<int64_t>& numbers);

/// Call in a catch block. Rethrows an Error or a lack of memory as "Type 'name': message".
[[noreturn]] void rethrow_at_node(std::string_view type, std::string_view name, const Origin& node = {});

}  // namespace gradweave
