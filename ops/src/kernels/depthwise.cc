// Depthwise convolution in float32. Vectors run along the channels, and a few pixels share each weight.
#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

constexpr int most_pixels = 6;

template <int pixels>
void convolve_pixels(const PixelRun& given, const float* x, const float* filter,
                     const Epilogue& given_epilogue, int64_t first, float* y) {
  const PixelRun run = given;
  const Epilogue epilogue = given_epilogue;
  const Vector ceiling = Vector{} + epilogue.ceiling;
  for_each_vector(run.channels, [&](int64_t channel, auto part) GRADWEAVE_INLINE {
    Vector sums[pixels];
    const Vector bias = epilogue.bias ? part.get(epilogue.bias + channel) : Vector{};
    GRADWEAVE_UNROLL for (int p = 0; p < pixels; ++p) sums[p] = bias;
    const float* corner = x + first * run.x_step + channel;
    for (const Tap* tap = run.taps; tap < run.taps + run.tap_count; ++tap) {
      const Vector weight = part.get(filter + tap->weight + channel);
      const float* from = opaque(corner + tap->x);
      GRADWEAVE_UNROLL for (int p = 0; p < pixels; ++p) sums[p] += part.get(from + p * run.x_step) * weight;
    }
    int64_t place = first * run.y_step + channel;
    GRADWEAVE_UNROLL for (int p = 0; p < pixels; ++p, place = opaque(place + run.y_step)) {
      if (epilogue.addend) sums[p] += part.get(epilogue.addend + place);
      part.put(y + place, epilogue.relu ? rectified(sums[p], ceiling) : sums[p]);
    }
  });
}

void depthwise(const PixelRun& run, const float* x, const float* filter, const Epilogue& epilogue, float* y) {
  using Pixels = decltype(&convolve_pixels<1>);
  static constexpr Pixels by_count[most_pixels] = {convolve_pixels<1>, convolve_pixels<2>,
                                                   convolve_pixels<3>, convolve_pixels<4>,
                                                   convolve_pixels<5>, convolve_pixels<6>};
  for (int64_t first = 0; first < run.pixels;) {
    // The last two groups share what is left, since few pixels wait for their own sums.
    const int64_t left = run.pixels - first;
    const int64_t count = left <= most_pixels ? left : smaller<int64_t>((left + 1) / 2, most_pixels);
    by_count[count - 1](run, x, filter, epilogue, first, y);
    first += count;
  }
}

template <int taps>
void add_taps(const PixelRun& given, const Tap* first_tap, const float* x, const float* dy, float* dfilter) {
  const PixelRun run = given;
  int64_t offsets[taps];
  GRADWEAVE_UNROLL for (int t = 0; t < taps; ++t) offsets[t] = first_tap[t].x;
  for_each_vector(run.channels, [&](int64_t channel, auto part) GRADWEAVE_INLINE {
    Vector sums[taps] = {};
    const float* from = x + channel;
    const float* gradient = dy + channel;
    for (int64_t left = run.pixels; left > 0;
         --left, from = opaque(from + run.x_step), gradient += run.y_step) {
      const Vector factor = part.get(gradient);
      GRADWEAVE_UNROLL for (int t = 0; t < taps; ++t) sums[t] += part.get(from + offsets[t]) * factor;
    }
    GRADWEAVE_UNROLL for (int t = 0; t < taps; ++t) {
      float* sum = dfilter + first_tap[t].weight + channel;
      part.put(sum, part.get(sum) + sums[t]);
    }
  });
}

void add_filter_gradient(const PixelRun& run, const float* x, const float* dy, float* dfilter) {
  // A piece of the run stays in the first-level cache while it meets all taps and channels.
  const int64_t piece = larger<int64_t>(2048 / run.x_step, 16);
  for (int64_t first = 0; first < run.pixels;
       first += piece, x += piece * run.x_step, dy += piece * run.y_step) {
    PixelRun part = run;
    part.pixels = smaller(piece, run.pixels - first);
    const Tap* tap = run.taps;
    const Tap* const end = tap + run.tap_count;
    for (; end - tap >= 9; tap += 9) add_taps<9>(part, tap, x, dy, dfilter);
    for (; end - tap >= 6; tap += 6) add_taps<6>(part, tap, x, dy, dfilter);
    for (; end - tap >= 4; tap += 4) add_taps<4>(part, tap, x, dy, dfilter);
    for (; tap < end; ++tap) add_taps<1>(part, tap, x, dy, dfilter);
  }
}

}  // namespace

void add_depthwise(Table& table) {
  table.tuned.depthwise = depthwise;
  table.tuned.add_depthwise_filter_gradient = add_filter_gradient;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
