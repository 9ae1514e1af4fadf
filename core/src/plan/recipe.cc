#include "plan/recipe.h"

#include "plan/passes.h"

namespace gradweave::plan {
namespace {

/// Each plan has its own copy of what it has folded.
bool may_be_folded(const Tensor& constant) { return constant.size() <= largest_folded_constant; }

}  // namespace

bool Recipe::operator==(const Recipe& other) const {
  const auto same = [](const Tensor& a, const Tensor& b) {
    return a.data() == b.data() || (may_be_folded(a) && identical(a, b));
  };
  return structure == other.structure && variables == other.variables && attrs == other.attrs &&
         std::ranges::equal(constants, other.constants, same);
}

uint64_t Recipe::hash() const {
  uint64_t hash = std::hash<std::string>()(structure);
  for (const int variable : variables) hash = mix_hash(hash, variable);
  for (const Tensor& constant : constants) {
    const std::string_view bytes(static_cast<const char*>(constant.data()), constant.byte_size());
    hash = mix_hash(hash, may_be_folded(constant) ? std::hash<std::string_view>()(bytes)
                                                  : std::hash<const void*>()(constant.data()));
  }
  return hash;
}

}  // namespace gradweave::plan
