// The float32 kernels that fusions put in the place of Eigen's. Part of table.h.
#pragma once

#include <cstdint>

namespace gradweave::kernels {

template <class T>
struct Matrix {
  const T* data;
  /// Between the rows as they are stored.
  int64_t stride;
  bool transposed = false;
};

/// Where the entries along one axis of a matrix lie: at the listed offsets, or else `stride` apart.
struct Spacing {
  int64_t stride = 1;
  const int64_t* offsets = nullptr;
  /// The offsets come in runs of this many neighbours.
  int64_t run = 1;
};

/// A matrix as panels of `Tuned::panel` columns. It is read in whole vectors, which are half a panel.
struct Panels {
  const float* data;
  int64_t row_stride;
  int64_t panel_stride;
};

/// What a layer does to its sums while they are in registers.
struct Epilogue {
  const float* bias = nullptr;
  /// A matrix of the result's shape, such as a residual. It may be the result's own memory.
  const float* addend = nullptr;
  int64_t addend_stride = 0;
  /// Clamps to the range from zero to `ceiling`.
  bool relu = false;
  float ceiling = __builtin_inff();

  /// For the part of the result that begins there.
  __attribute__((always_inline)) Epilogue at(int64_t row, int64_t column) const {
    return {bias ? bias + column : nullptr, addend ? addend + row * addend_stride + column : nullptr,
            addend_stride, relu, ceiling};
  }
};

/// Memory that will be needed next: `runs` runs of `length` floats, `stride` apart.
struct Prefetch {
  const float* data = nullptr;
  int64_t runs = 0;
  int64_t length = 0;
  int64_t stride = 0;
};

inline constexpr int64_t deepest_packed_a = 128;

/// c = a b. Each result is one chain of additions in order of depth, so however the rows and the columns are
/// cut, its bits are the same. In float32 that holds for the depth too.
struct PanelProduct {
  const float* a;
  Spacing a_rows;
  Spacing a_depth;
  Panels b;
  float* c;
  /// Offsets need `adds`, and an a_depth without any. The rows may then overlap.
  Spacing c_rows;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// Goes on from the sums in c, in place of the bias and the addend.
  bool resumes = false;
  /// Sums on its own, and then adds that to c. Long sums that are made in such parts do not drift.
  bool adds = false;
  Epilogue epilogue = {};
  /// Worth it in float32 if a has many zeros and b is wide. a must be a plain or a transposed matrix.
  bool skips_zeros = false;
  /// Whether a and c come from beyond the second-level cache, so that each strip should fetch those of the
  /// next.
  bool looks_ahead = false;
  /// Copies a transposed a, some strips at a time. Worth it where its rows lie far apart. The depth must
  /// not exceed `deepest_packed_a`.
  bool packs_a = false;
  /// If not null, a vector to whose lanes the squares of the results are added.
  float* squares = nullptr;
  /// Is fetched into the second-level cache while the product is computed.
  Prefetch prefetch = {};
};

/// The kernels of one number format. Its terms go in groups that fill a word of 32 bits.
template <class Product>
struct Format {
  __attribute__((always_inline)) int64_t words(int64_t depth) const { return (depth + group - 1) / group; }

  int64_t group;
  /// Lays b [depth, columns] out as [panel][word][column], with zeros after the last column and term.
  void (*pack)(Matrix<float> b, int64_t depth, int64_t columns, float* panels);
  /// Null where the processor lacks the instructions.
  void (*multiply)(const Product&);
  /// About how much faster it is than float32, for choosing between methods.
  double speed = 1;
};

/// Some rows of an image under 2x2 windows with stride 2. A window may hang over the last row or column.
struct Pool2x2Shape {
  int64_t height;
  int64_t width;
  int64_t pooled_height;
  int64_t pooled_width;
  int64_t channels;
};

/// A convolution with a 3x3 filter and no strides, and the 2x2 pool after it.
struct PooledFilter {
  /// Of the input.
  int64_t height;
  int64_t width;
  int64_t channels;
  /// The padding.
  int64_t top;
  int64_t left;
  Pool2x2Shape pool;
};

/// The side of a Winograd tile's output.
inline constexpr int64_t tile_side = 4;

/// Consecutive tiles of consecutive images, and their transforms, stored as [frequency][tile][channel].
struct Tiles {
  int64_t height;
  int64_t width;
  int64_t channels;
  /// The first tile's corner, which the padding may put outside the image.
  int64_t top;
  int64_t left;
  /// Tiles in an image.
  int64_t down;
  int64_t across;
  int64_t first;
  int64_t count;
  int64_t tile_stride;
  int64_t frequency_stride;
  /// The first so many channels of each pixel are transformed.
  int64_t used_channels;
};

/// The transforms for one size of filter. Each has its transpose beside it, for the gradients.
struct Winograd {
  /// Of `count` filters at once, a multiple of the panel. Taps and frequencies are `stride` apart.
  void (*transform_filters)(const float* taps, float* frequencies, int64_t count, int64_t stride);
  void (*filter_gradients)(const float* frequencies, float* taps, int64_t count, int64_t stride,
                           int64_t tap_stride);
  /// `zeros` has as many elements as a row of a tile.
  void (*transform_input)(const Tiles&, const float* x, const float* zeros, float* frequencies);
  void (*add_input_gradient)(const Tiles&, const float* frequencies, float* dx);
  void (*finish_output)(const Tiles&, const float* frequencies, Epilogue, float* y);
  void (*transform_output_gradient)(const Tiles&, const float* dy, const float* zeros, float* frequencies);
};

/// Where one term of a depthwise convolution lies in the image and in the filter.
struct Tap {
  int64_t x;
  int64_t weight;
};

/// Evenly spaced pixels of a depthwise convolution's result, all of which have the same taps.
struct PixelRun {
  const Tap* taps;
  int64_t tap_count;
  int64_t pixels;
  /// From one pixel to the next.
  int64_t x_step;
  int64_t y_step;
  int64_t channels;
};

/// Rows of attention's scores, which lie one after another.
struct Scores {
  int64_t rows;
  int64_t length;
  float scale;
  /// Is added after scaling, unless it is null.
  const float* mask;
  int64_t mask_stride;
};

struct Tuned {
  /// Two vectors.
  int64_t panel;
  Format<PanelProduct> float32;
  /// Rounds a and b, which must be packed, and sums in float32.
  Format<PanelProduct> bfloat16;
  /// Max pooling. `winners` may be null, and gets each maximum's place in its window.
  void (*max_pool2x2)(const Pool2x2Shape&, const float* x, float* y, uint8_t* winners);
  void (*unpool2x2)(const Pool2x2Shape&, const float* dy, const uint8_t* winners, float* dx);
  int64_t (*pooled_filter_scratch)(const PooledFilter&);
  /// Adds one image's part to `sums`, which are [vector of channels][filter][tap][lane].
  void (*add_pooled_filter_gradient)(const PooledFilter&, const float* x, const float* pooled_dy,
                                     const uint8_t* winners, float* sums, float* scratch);
  /// The epilogue's addend is laid out as y is.
  void (*depthwise)(const PixelRun&, const float* x, const float* filter, const Epilogue&, float* y);
  void (*add_depthwise_filter_gradient)(const PixelRun&, const float* x, const float* dy, float* dfilter);
  /// How many keys come before those that the mask hides from all rows.
  int64_t (*visible_keys)(const Scores&);
  /// These two work in place: scores become probabilities, and the probabilities' gradient that of the
  /// scores.
  void (*attention_softmax)(const Scores&, float* scores);
  void (*attention_softmax_gradient)(const Scores&, const float* probabilities, float* gradient);
  Winograd winograd3x3;
  Winograd winograd5x5;
};

}  // namespace gradweave::kernels
