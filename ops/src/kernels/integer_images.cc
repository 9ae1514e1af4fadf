// What lies between the products of a quantised network: depthwise convolution, rescaling and max pooling.
#include "rescaling.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

/// The terms are whole numbers, which float32 sums exactly for filters of up to 256 taps.
template <int pixels, bool is_signed, class Rescaler>
void convolve_pixels(const PixelRun& given, const Levels& x, const float* filter, const Rescaling& rescaling,
                     int64_t first) {
  const PixelRun run = given;
  const uint8_t* const image = x.data;
  const auto zero = static_cast<float>(x.zero + shift_for(is_signed));
  Rescaler rescaler(rescaling);
  for (int64_t next = 0; next < run.pixels; next += pixels) {
    // The last group may repeat some pixels of the one before.
    const int64_t pixel = smaller(next, run.pixels - pixels);
    for_each_vector(run.channels, [&](int64_t channel, auto part) GRADWEAVE_INLINE {
      Vector sums[pixels] = {}, weights{};
      const uint8_t* corner = image + pixel * run.x_step + channel;
      for (const Tap* tap = run.taps; tap < run.taps + run.tap_count; ++tap) {
        const Vector weight = part.get(filter + tap->weight + channel);
        weights += weight;
        const uint8_t* from = opaque(corner + tap->x);
        GRADWEAVE_UNROLL for (int p = 0; p < pixels; ++p) sums[p] +=
            as_reals(load_bytes(from + p * run.x_step, part) ^ shift_for(is_signed)) * weight;
      }
      rescaler.move_to(channel, part);
      int64_t place = first + pixel * run.y_step + channel;
      GRADWEAVE_UNROLL for (int p = 0; p < pixels; ++p, place = opaque(place + run.y_step))
          rescaler.put(place, sums[p] - weights * zero, part);
    });
  }
}

template <bool is_signed, class Rescaler>
void convolve_run(const PixelRun& run, const Levels& x, const float* filter, const Rescaling& rescaling,
                  int64_t first) {
  (run.pixels >= 6   ? convolve_pixels<6, is_signed, Rescaler>
   : run.pixels >= 5 ? convolve_pixels<5, is_signed, Rescaler>
                     : convolve_pixels<1, is_signed, Rescaler>)(run, x, filter, rescaling, first);
}

template <bool gives_bytes>
void depthwise(const PixelRun& run, const Levels& x, const float* filter, const Rescaling& rescaling,
               int64_t first) {
  using Plain = Rescaler<false, gives_bytes>;
  (x.is_signed ? convolve_run<true, Plain> : convolve_run<false, Plain>)(run, x, filter, rescaling, first);
}

void rescale(const Levels& levels, const Rescaling& rescaling, int64_t begin, int64_t end) {
  const Levels x = levels;
  const int32_t shift = shift_for(x.is_signed);
  with_rescaler(rescaling, [&](auto rescaler) GRADWEAVE_INLINE {
    rescaler.move_to(0, AllLanes());
    for_each_vector(end - begin, [&](int64_t first, auto part) GRADWEAVE_INLINE {
      rescaler.put(begin + first,
                   as_reals((load_bytes(x.data + begin + first, part) ^ shift) - (x.zero + shift)), part);
    });
  });
}

void quantize(const float* x, float scale, float zero, DType type, uint8_t* y, int64_t count) {
  const Vector low = Vector{} - static_cast<float>(shift_for(type == DType::int8)) - zero, high = low + 255;
  for_each_vector(count, [&](int64_t first, auto part) GRADWEAVE_INLINE {
    const Vector scaled = part.get(x + first) / scale;
    const Mask is_number = scaled == scaled;  // NOLINT(misc-redundant-expression)
    store_bytes(y + first, is_number & (nearest(clamped(scaled, low, high)) + static_cast<int32_t>(zero)),
                part);
  });
}

template <class Byte>
void max_pool(const Window& window, const Byte* x, Byte* y) {
  typedef Byte Bytes __attribute__((vector_size(16)));  // NOLINT(modernize-use-using)
  const auto [down, across, channels] = window;
  const auto inside = [](const WindowAxis& axis, int64_t place, int64_t tap) {
    return smaller(larger<int64_t>(place * axis.stride - axis.padding + tap, 0), axis.input);
  };
  for (int64_t row = 0; row < down.output; ++row) {
    const int64_t top = inside(down, row, 0), bottom = inside(down, row, down.size);
    for (int64_t column = 0; column < across.output; ++column, y += channels) {
      const int64_t left = inside(across, column, 0), right = inside(across, column, across.size);
      const auto pool = [&, width = across.input, step = channels]<class Some>(int64_t channel,
                                                                               Some best) GRADWEAVE_INLINE {
        for (int64_t line = top; line < bottom; ++line) {
          for (int64_t pixel = line * width + left; pixel < line * width + right; ++pixel) {
            const auto next = load<Some>(x + pixel * step + channel);
            best = next > best ? next : best;
          }
        }
        store(y + channel, best);
      };
      constexpr Byte lowest = std::is_signed_v<Byte> ? -128 : 0;
      int64_t channel = 0;
      for (; channel + 16 <= channels; channel += 16) pool(channel, Bytes{} + lowest);
      for (; channel < channels; ++channel) pool(channel, lowest);
    }
  }
}

}  // namespace

void add_integer_images(Table& table) {
  table.integers.depthwise = [](const PixelRun& run, const Levels& x, const float* filter,
                                const Rescaling& rescaling, int64_t first) {
    (rescaling.type == DType::float32 ? depthwise<false> : depthwise<true>)(run, x, filter, rescaling, first);
  };
  table.integers.rescale = rescale;
  table.integers.quantize = quantize;
  table.integers.max_pool_uint8 = max_pool<uint8_t>;
  table.integers.max_pool_int8 = max_pool<int8_t>;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
