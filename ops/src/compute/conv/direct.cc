// Convolution as one product whose rows are the patches of a padded image, read in place: element (pixel,
// tap) lies at the sum of two listed offsets. The filter's gradient is the same product with the two lists
// swapped. The input's gradient is added to a padded image, one run of taps at a time. Each group
// has products of its own.
#include "compute/conv/method.h"
#include "compute/conv/padded_images.h"

namespace gradweave {
namespace {

class Direct : public ConvMethod {
 public:
  Direct(const Convolution& convolution, const RealFormat& format)
      : ConvMethod(convolution, format), runs_(window_.y.size * (joins_taps() ? 1 : window_.x.size)) {
    constexpr int64_t piece_outputs = 24 * 1024;
    piece_ = piece_of(std::max<int64_t>(piece_outputs / shape.filters, 192), shape.output_pixels());
    pixels_ = padded_.pixel_offsets(piece_.images, window_.y.output);
  }

  std::string name() const override { return named("DirectConv", format_); }
  Piece largest_piece() const override { return piece_; }
  bool splits_filters() const override {
    return shape.groups == 1 && shape.filters >= shape.batch * shape.output_pixels();
  }
  int64_t scratch_size() const override {
    return padded_size() + band * round_up(shape.group_filters(), tuned_.panel);
  }
  int64_t forward_scratch_size() const override {
    if (!padded_.has_border()) return 0;
    const int64_t unread = padded_.image_size - padded_.reach(piece_.rows) * padded_.row_size;
    return scratch_size() - unread / 16 * 16;
  }

  Prepacking prepare_filter(bool forward) const override {
    const int64_t sections = forward ? 1 : runs_;
    const int64_t stride = forward ? packed_group_size() : packed_run_size();
    return {"PackFilter",
            fmt::format("{} {} {} {}", forward, sections, shape.groups, format_.group),
            {DType::float32, {shape.groups * sections, stride}},
            {[=, self = shared_from_this()](const Buffers& data) {
              self->pack_filter(data.in<float>(0), sections, !forward, data.out<float>(), stride);
            }},
            !is_narrow(format_)};
  }

  void forward(const Piece& piece, const float* x, const float* filter, kernels::Epilogue epilogue, float* y,
               float* scratch) const override {
    const int64_t words = format_.words(shape.patch_size());
    const float* images = padded(piece, x, scratch);
    const int64_t first_row = padded_.has_border() ? 0 : piece.first_row;
    for (int64_t group = 0; group < shape.groups; ++group) {
      const int64_t column = group * shape.group_filters();
      format_.multiply({.a = images + group * shape.group_channels(),
                        .a_rows = {0, &pixels_[first_row * window_.x.output]},
                        .a_depth = {0, taps_.data(), tap_run(shape)},
                        .b = {filter + group * packed_group_size() + piece.first_filter * words, tuned_.panel,
                              words * tuned_.panel},
                        .c = y + column,
                        .c_rows = {shape.filters},
                        .rows = piece.images * piece.rows * window_.x.output,
                        .columns = piece.filters / shape.groups,
                        .depth = shape.patch_size(),
                        .epilogue = epilogue.at(0, column)});
    }
  }

  void backward(const BackwardPiece& piece, float* scratch) const override {
    if (piece.x) add_filter_gradient(piece, scratch);
    if (piece.dx) input_gradient(piece, scratch);
  }

 private:
  /// The gradients take this many output pixels at a time.
  static constexpr int64_t band = 252;

  /// Whether a row of taps is one run, which fills the panels where channels would not.
  bool joins_taps() const {
    return window_.x.dilation == 1 && shape.groups == 1 && window_.channels % tuned_.panel != 0;
  }
  int64_t padded_size() const {
    return padded_.has_border() ? round_up(checked_product(piece_.images, padded_.image_size), 16) : 0;
  }
  int64_t packed_group_size() const {
    return format_.words(shape.patch_size()) * round_up(shape.group_filters(), tuned_.panel);
  }
  int64_t packed_run_size() const {
    return format_.words(shape.group_filters()) * round_up(shape.patch_size() / runs_, tuned_.panel);
  }

  int64_t plain_row_size() const { return window_.x.input * window_.channels; }
  /// Of an input row, counted over all images.
  int64_t padded_place(int64_t row) const {
    return row / window_.y.input * padded_.image_size +
           (row % window_.y.input + window_.y.padding) * padded_.row_size +
           window_.x.padding * window_.channels;
  }

  /// With a border, the result begins at the first row that the piece reads.
  const float* padded(const Piece& piece, const float* x, float* scratch) const {
    if (!padded_.has_border()) return x;
    const int64_t rows = padded_.reach(piece.rows);
    share_evenly(piece.images * rows, 1, [&](int64_t first, int64_t last) {
      for (int64_t done = first; done < last; ++done) {
        const int64_t image = done / rows, row = done % rows;
        padded_.make_row(x + image * shape.input_size(), piece.first_row * window_.y.stride + row, 0.0F,
                         scratch + image * padded_.image_size + row * padded_.row_size);
      }
    });
    return scratch;
  }

  void add_filter_gradient(const BackwardPiece& piece, float* scratch) const {
    const float* x = padded({piece.images, 0, window_.y.output}, piece.x, scratch);
    const int64_t filters = shape.filters;
    const int64_t columns = shape.group_filters();
    const int64_t panel = tuned_.panel;
    for (int64_t first = 0, pixels = piece.images * shape.output_pixels(); first < pixels; first += band) {
      const int64_t depth = std::min(band, pixels - first);
      for (int64_t group = 0; group < shape.groups; ++group) {
        kernels::Panels dy{piece.dy + first * filters + group * columns, filters, panel};
        if (is_narrow(format_) || columns % (panel / 2) != 0 || filters > 4 * panel) {
          share_evenly(columns, panel, [&](int64_t begin, int64_t end) {
            format_.pack({dy.data + begin, filters}, depth, end - begin,
                         scratch + padded_size() + begin * format_.words(depth));
          });
          dy = {scratch + padded_size(), panel, format_.words(depth) * panel};
        }
        multiply_shared({.a = x + group * shape.group_channels(),
                         .a_rows = {0, taps_.data(), tap_run(shape)},
                         .a_depth = {0, &pixels_[first]},
                         .b = dy,
                         .c = piece.filter_sums + group * columns,
                         .c_rows = {filters},
                         .rows = shape.patch_size(),
                         .columns = columns,
                         .depth = depth,
                         .adds = piece.resumes || first > 0});
      }
    }
  }

  void input_gradient(const BackwardPiece& piece, float* scratch) const {
    float* sums = padded_.has_border() ? scratch : piece.dx;
    zero_shared(sums, piece.images * padded_.image_size);
    const int64_t filters = shape.filters;
    const int64_t depth = shape.group_filters();
    const int64_t run_length = shape.patch_size() / runs_;
    for (int64_t first = 0, pixels = piece.images * shape.output_pixels(); first < pixels; first += band) {
      for (int64_t run = 0; run < shape.groups * runs_; ++run) {
        const int64_t group = run / runs_;
        const kernels::PanelProduct product{
            .a = piece.dy + first * filters + group * depth,
            .a_rows = {filters},
            .b = {piece.filter + run * packed_run_size(), tuned_.panel, format_.words(depth) * tuned_.panel},
            .c = sums + group * shape.group_channels() + taps_[run % runs_ * run_length],
            .c_rows = {0, &pixels_[first]},
            .rows = std::min(band, pixels - first),
            .columns = run_length,
            .depth = depth,
            .adds = true};
        // Neighbouring pixels' runs of several taps overlap.
        joins_taps() ? format_.multiply(product) : multiply_shared(product);
      }
    }
    if (!padded_.has_border()) return;
    share_evenly(piece.images * window_.y.input, 1, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        std::copy_n(sums + padded_place(row), plain_row_size(), piece.dx + row * plain_row_size());
    });
  }

  const kernels::Window& window_ = shape.window;
  PaddedImages padded_{window_};
  /// A patch consists of this many runs of neighbouring elements.
  int64_t runs_;
  Piece piece_{};
  Dims pixels_;
  Dims taps_ = padded_.tap_offsets(shape.group_channels());
};

}  // namespace

std::shared_ptr<const ConvMethod> direct_method(const Convolution& shape, const RealFormat& format) {
  return std::make_shared<Direct>(shape, format);
}

}  // namespace gradweave
