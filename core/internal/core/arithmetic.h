// Integer helpers for sizes, and conversions that are defined for every input.
#pragma once

#include <gradweave/core/tensor.h>

#include <cstdint>

namespace gradweave {

constexpr int64_t ceil_div(int64_t count, int64_t divisor) { return (count + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t count, int64_t multiple) { return ceil_div(count, multiple) * multiple; }

/// These throw on overflow.
int64_t checked_sum(int64_t a, int64_t b);
int64_t checked_product(int64_t a, int64_t b);

constexpr uint64_t mix_hash(uint64_t hash, uint64_t value) {
  uint64_t mixed = (hash ^ (hash >> 29)) * 0x9E3779B97F4A7C15 + value + 1;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
  return mixed ^ (mixed >> 31);
}

/// The same on every platform, unlike std::hash: random streams and so checkpoints depend on it.
constexpr uint64_t hash_text(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
  return hash;
}

/// A scalar as `dtype`. Throws where that would change more than its rounding, as for 0.5 as an int32.
Tensor convert_number(const Tensor& number, DType dtype);

/// Converts `count` numbers as `Tensor::cast` does.
void convert_elements(DType from, const void* source, DType to, void* target, int64_t count);

/// Copies `count` elements, which may be strings.
void copy_elements(DType dtype, const void* from, void* to, int64_t count);

/// Whether dtype, shape and bytes agree.
bool identical(const Tensor& a, const Tensor& b);

}  // namespace gradweave
