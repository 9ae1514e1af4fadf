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
};

/// A matrix as panels of `Tuned::panel` columns. It is read in whole vectors, which are half a panel.
struct Panels {
  const float* data;
  int64_t row_stride;
  int64_t panel_stride;
};

/// What a layer does to its sums.
struct Epilogue {
  const float* bias = nullptr;
  bool relu = false;
};

/// Memory that will be needed next: `runs` runs of `length` floats, `stride` apart.
struct Prefetch {
  const float* data = nullptr;
  int64_t runs = 0;
  int64_t length = 0;
  int64_t stride = 0;
};

/// c = a b. Each result is one chain of additions in order of depth, so however the rows, the columns or
/// the depth are cut, its bits are the same.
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
  /// Goes on from the sums in c, in place of the bias.
  bool resumes = false;
  /// Sums on its own, and then adds that to c. Long sums that are made in such parts do not drift.
  bool adds = false;
  Epilogue epilogue = {};
  /// Worth it if a has many zeros and b is wide. a must be a plain or a transposed matrix.
  bool skips_zeros = false;
  /// Is fetched into the second-level cache while the product is computed.
  Prefetch prefetch = {};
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

struct Tuned {
  /// Two vectors.
  int64_t panel;
  /// Lays b [depth, columns] out as [panel][depth][column], with zeros after the last column.
  void (*pack)(Matrix<float> b, int64_t depth, int64_t columns, float* panels);
  void (*multiply)(const PanelProduct&);
  /// Max pooling. `winners` may be null, and gets each maximum's place in its window.
  void (*max_pool2x2)(const Pool2x2Shape&, const float* x, float* y, uint8_t* winners);
  void (*unpool2x2)(const Pool2x2Shape&, const float* dy, const uint8_t* winners, float* dx);
  int64_t (*pooled_filter_scratch)(const PooledFilter&);
  /// Adds one image's part to `sums`, which are [vector of channels][filter][tap][lane].
  void (*add_pooled_filter_gradient)(const PooledFilter&, const float* x, const float* pooled_dy,
                                     const uint8_t* winners, float* sums, float* scratch);
  Winograd winograd3x3;
  Winograd winograd5x5;
};

}  // namespace gradweave::kernels
