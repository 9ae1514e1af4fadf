#include "plan/recipe.h"

#include "core/arithmetic.h"
#include "plan/originals.h"
#include "tensor/shelf.h"

namespace gradweave::plan {

using detail::Shelf;

bool Recipe::operator==(const Recipe& other) const {
  return structure == other.structure && derivations == other.derivations && variables == other.variables &&
         attrs == other.attrs &&
         std::ranges::equal(shared_constants, other.shared_constants, {}, Shelf::identity, Shelf::identity) &&
         std::ranges::equal(copied_constants, other.copied_constants, identical);
}

uint64_t Recipe::hash() const {
  constexpr size_t hashed_bytes = 64;
  uint64_t hash = hash_bytes(structure.data(), structure.size() * sizeof(int64_t));
  for (const int variable : variables) hash = mix_hash(hash, variable);
  for (const Tensor& constant : shared_constants)
    hash = mix_hash(hash, std::hash<const void*>()(Shelf::identity(constant)));
  for (const Tensor& constant : copied_constants) {
    if (constant.dtype() != DType::string)
      hash = mix_hash(hash, hash_bytes(constant.data(), std::min(constant.byte_size(), hashed_bytes)));
  }
  return hash;
}

}  // namespace gradweave::plan
