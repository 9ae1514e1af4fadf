// What direct, depthwise and Winograd's convolution have in common, so that one driver serves all.
#pragma once

#include <memory>

#include "compute/isa.h"
#include "compute/prepacking.h"
#include "core/workers.h"
#include "support/window.h"

namespace gradweave {

/// Output rows `first_row` onwards of one image, or all rows of a few.
struct Piece {
  int64_t images;
  int64_t first_row;
  int64_t rows;
  /// For `forward`. Unless the method `can_split_filters`, these are all of them.
  int64_t first_filter = 0;
  int64_t filters = 0;
};

/// What one call of `ConvMethod::backward` reads and writes. The images' pointers are at the first of them.
struct BackwardPiece {
  int64_t images;
  const float* dy;
  /// These two are null unless the input's gradient is wanted.
  const float* filter;
  float* dx;
  /// These two are null unless the filter's gradient is wanted.
  const float* x;
  float* filter_sums;
  /// Whether `filter_sums` holds those of earlier images.
  bool resumes;
};

/// Calls `task(begin, end)` for about `parts` even ranges, which begin at multiples of `unit`. It is for work
/// whose bits do not depend on the cut.
template <class Task>
void share_evenly(int64_t count, int64_t unit, const Task& task, int64_t parts = worker_count()) {
  if (parts == 1) return task(0, count);
  parallel_ranges(count, round_up(ceil_div(std::max<int64_t>(count, 1), parts), unit),
                  [&](int64_t begin, int64_t end, int) { task(begin, end); });
}

void copy_shared(const float* from, int64_t count, float* to);
void zero_shared(float* values, int64_t count);

/// A way to compute a float32 convolution, a piece at a time. Sizes count floats.
class ConvMethod : public std::enable_shared_from_this<ConvMethod> {
 public:
  explicit ConvMethod(Convolution convolution, const RealFormat& format = real_format())
      : shape(std::move(convolution)), format_(format) {}
  virtual ~ConvMethod() = default;

  virtual std::string name() const = 0;
  /// The filter as `forward` takes it, or else as `backward` does.
  virtual Prepacking prepare_filter(bool forward) const = 0;

  /// Pieces are no larger than this, and begin at a multiple of four rows.
  virtual Piece largest_piece() const = 0;
  /// Whether pieces may have some of the filters, from the start of a panel, and whether that is the best
  /// cut.
  bool can_split_filters() const { return shape.groups == 1; }
  virtual bool splits_filters() const { return false; }
  virtual int64_t scratch_size() const = 0;
  /// Less, where a band of an image needs less than the whole.
  virtual int64_t forward_scratch_size() const { return scratch_size(); }
  /// `x` is at the piece's first image, and `y` and the epilogue at its first row and filter.
  virtual void forward(const Piece& piece, const float* x, const float* filter, kernels::Epilogue epilogue,
                       float* y, float* scratch) const = 0;

  /// For whole images, as many as the largest piece has. The filter's gradient is summed in the method's own
  /// form, which `finish_sums` turns into the filter's. Outside a task, both share their work among the team,
  /// with the same bits.
  virtual void backward(const BackwardPiece& piece, float* scratch) const = 0;
  virtual int64_t sums_size() const { return shape.filter.size(); }
  virtual void finish_sums(const float* sums, float* dfilter) const;

  /// Cuts each group's filter into `sections` matrices of [rows, filters], and packs them, or their
  /// transposes, `stride` apart.
  void pack_filter(const float* filter, int64_t sections, bool transposed, float* packed,
                   int64_t stride) const;

  const Convolution shape;

 protected:
  /// A piece of about this many output pixels.
  Piece piece_of(int64_t pixels, int64_t image_pixels) const;

  /// In blocks for the team. The rows of the result must not overlap.
  void multiply_shared(const kernels::PanelProduct& whole) const;

  const kernels::Tuned& tuned_ = kernel_table().tuned;
  const RealFormat& format_;
};

/// To the direct method in this format. A filter that is steady is transformed only once.
bool prefers_winograd(const Convolution& shape, const RealFormat& format, bool filter_is_steady);
/// The quickest for these shapes, or null if that is the general kernel.
std::shared_ptr<const ConvMethod> choose_method(const Convolution& shape, const RealFormat& format,
                                                bool filter_is_steady);
std::shared_ptr<const ConvMethod> depthwise_method(const Convolution& shape);
std::shared_ptr<const ConvMethod> direct_method(const Convolution& shape, const RealFormat& format);
std::shared_ptr<const ConvMethod> winograd_method(const Convolution& shape);

}  // namespace gradweave
