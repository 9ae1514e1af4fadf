#include "plan/recipe.h"

#include "core/arithmetic.h"
#include "plan/passes.h"
#include "tensor/shelf.h"

namespace gradweave::plan {
namespace {

/// Each plan has its own copy of what it has folded.
bool may_be_folded(const Tensor& constant) { return constant.size() <= largest_folded_constant; }

}  // namespace

bool Recipe::operator==(const Recipe& other) const {
  const auto same = [](const Tensor& a, const Tensor& b) {
    return detail::Shelf::identity(a) == detail::Shelf::identity(b) || (may_be_folded(a) && identical(a, b));
  };
  return structure == other.structure && variables == other.variables && attrs == other.attrs &&
         std::ranges::equal(constants, other.constants, same);
}

uint64_t Recipe::hash() const {
  uint64_t hash = std::hash<std::string>()(structure);
  for (const int variable : variables) hash = mix_hash(hash, variable);
  for (const Tensor& constant : constants) {
    constexpr size_t hashed_bytes = 64;
    const void* data = detail::Shelf::identity(constant);
    hash = mix_hash(hash, may_be_folded(constant) ? hash_text({static_cast<const char*>(data),
                                                               std::min(constant.byte_size(), hashed_bytes)})
                                                  : std::hash<const void*>()(data));
  }
  return hash;
}

}  // namespace gradweave::plan
