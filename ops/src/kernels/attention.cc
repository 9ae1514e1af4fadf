// The softmax between attention's two products, and its gradient, on rows that are in the cache.
#include "exponential.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

template <class Lanes>
GRADWEAVE_INLINE inline Vector or_else(Lanes part, Vector value, float outside) {
  if (part.count == lanes) return value;
  Mask lane;
  GRADWEAVE_UNROLL for (int index = 0; index < lanes; ++index) lane[index] = index;
  return lane < part.count ? value : Vector{} + outside;
}

template <class Combine>
GRADWEAVE_INLINE inline float across_lanes(Vector value, Combine combine) {
  using Quad = float __attribute__((vector_size(16)));
  Quad quads[lanes / 4];
  store(quads, value);
  GRADWEAVE_UNROLL for (int index = 1; index < lanes / 4; ++index) quads[0] = combine(quads[0], quads[index]);
  return combine(combine(quads[0][0], quads[0][2]), combine(quads[0][1], quads[0][3]));
}

constexpr auto plus = [](auto a, auto b) GRADWEAVE_INLINE { return a + b; };
constexpr auto greater = [](auto a, auto b) GRADWEAVE_INLINE { return a < b ? b : a; };

int64_t visible_keys(const Scores& shape) {
  // A key whose mask lies this far below that of another gets a weight of zero, whatever the scores.
  constexpr float hiding_gap = 1e8F;
  int64_t visible = 1;
  for (int64_t r = shape.mask_stride == 0 ? 1 : shape.rows; r-- > 0;) {
    const float* mask = shape.mask + r * shape.mask_stride;
    float largest = mask[0];
    for (int64_t key = 1; key < shape.length && largest < -hiding_gap / 2; ++key)
      largest = larger(largest, mask[key]);
    const float floor = largest - hiding_gap;
    Vector shown{};
    for_each_vector(shape.length - visible, [&](int64_t first, auto part) GRADWEAVE_INLINE {
      const Vector value = or_else(part, part.get(mask + visible + first), -__builtin_inff());
      shown = value < floor ? shown : Vector{} + 1;
    });
    if (across_lanes(shown, greater) == 0) continue;
    const int64_t known = visible;
    for (visible = shape.length; visible > known && mask[visible - 1] < floor;) --visible;
  }
  return visible;
}

/// Each pass takes several rows, so that none waits for the reduction before it.
void softmax(const Scores& given, float* scores) {
  constexpr int64_t most_rows = 8;
  const Scores shape = given;
  for (int64_t top = 0; top < shape.rows; top += most_rows, scores += most_rows * shape.length) {
    const int64_t rows = smaller(most_rows, shape.rows - top);
    float found[most_rows];
    for (int64_t r = 0; r < rows; ++r) {
      float* row = scores + r * shape.length;
      const float* mask = shape.mask ? shape.mask + (top + r) * shape.mask_stride : nullptr;
      Vector largest = Vector{} - __builtin_inff();
      for_each_vector(shape.length, [&](int64_t first, auto part) GRADWEAVE_INLINE {
        const Vector score = part.get(row + first) * shape.scale + (mask ? part.get(mask + first) : Vector{});
        part.put(row + first, score);
        largest = greater(largest, or_else(part, score, -__builtin_inff()));
      });
      found[r] = across_lanes(largest, greater);
    }
    for (int64_t r = 0; r < rows; ++r) {
      float* row = scores + r * shape.length;
      Vector sum{};
      for_each_vector(shape.length, [&, largest = found[r]](int64_t first, auto part) GRADWEAVE_INLINE {
        const Vector weight = exp_of_negative(part.get(row + first) - largest);
        part.put(row + first, weight);
        sum += or_else(part, weight, 0);
      });
      found[r] = 1 / across_lanes(sum, plus);
    }
    for (int64_t r = 0; r < rows; ++r) {
      float* row = scores + r * shape.length;
      for_each_vector(shape.length, [&, factor = found[r]](int64_t first, auto part) GRADWEAVE_INLINE {
        part.put(row + first, part.get(row + first) * factor);
      });
    }
  }
}

void softmax_gradient(const Scores& given, const float* p, float* gradient) {
  const Scores shape = given;
  for (int64_t r = 0; r < shape.rows; ++r, p += shape.length, gradient += shape.length) {
    Vector sums{};
    for_each_vector(shape.length, [&](int64_t first, auto part) GRADWEAVE_INLINE {
      sums += part.get(p + first) * part.get(gradient + first);
    });
    const float sum = across_lanes(sums, plus);
    for_each_vector(shape.length, [&](int64_t first, auto part) GRADWEAVE_INLINE {
      part.put(gradient + first, (part.get(gradient + first) - sum) * (part.get(p + first) * shape.scale));
    });
  }
}

}  // namespace

void add_attention(Table& table) {
  table.tuned.visible_keys = visible_keys;
  table.tuned.attention_softmax = softmax;
  table.tuned.attention_softmax_gradient = softmax_gradient;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
