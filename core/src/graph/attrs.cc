#include <gradweave/core/attrs.h>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace gradweave {
namespace {

bool same_attr(const Attr& a, const Attr& b) {
  const auto equals_b = [&]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, Tensor>) {
      return identical(value, std::get<T>(b));
    } else {
      return value == std::get<T>(b);
    }
  };
  return a.index() == b.index() && std::visit(equals_b, a);
}

}  // namespace

void Attrs::set(std::string_view name, Attr value) {
  entries_.insert_or_assign(std::string(name), std::move(value));
}

bool Attrs::operator==(const Attrs& other) const {
  return std::equal(begin(), end(), other.begin(), other.end(), [](const auto& a, const auto& b) {
    return a.first == b.first && same_attr(a.second, b.second);
  });
}

void Attrs::throw_unusable(std::string_view name) const {
  fail("the attribute '{}' {}", name, contains(name) ? "has the wrong type" : "is missing");
}

}  // namespace gradweave
