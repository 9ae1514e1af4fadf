// Convolution as one product whose rows are the patches of a padded image, read in place: element (pixel,
// tap) lies at the sum of two listed offsets. The filter's gradient is the same product with the two lists
// swapped. The input's gradient is added to a padded image, one run of taps at a time. Each group
// has products of its own.
#include "compute/conv/method.h"

namespace gradweave {
namespace {

/// As far as the windows reach, and at least the whole image.
int64_t padded_length(const kernels::WindowAxis& axis) {
  return std::max((axis.output - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1,
                  axis.padding + axis.input);
}

class Direct : public ConvMethod {
 public:
  explicit Direct(const Convolution& convolution)
      : ConvMethod(convolution),
        row_size_(checked_product(padded_length(window_.x), window_.channels)),
        image_size_(checked_product(padded_length(window_.y), row_size_)),
        runs_(window_.y.size * (joins_taps() ? 1 : window_.x.size)) {
    constexpr int64_t piece_outputs = 24 * 1024;
    piece_ = piece_of(std::max<int64_t>(piece_outputs / shape.filters, 192), shape.output_pixels());
    for (int64_t image = 0; image < piece_.images; ++image) {
      for (int64_t y = 0; y < window_.y.output; ++y) {
        for (int64_t x = 0; x < window_.x.output; ++x) {
          pixels_.push_back(image * image_size_ + y * window_.y.stride * row_size_ +
                            x * window_.x.stride * window_.channels);
        }
      }
    }
    for (int64_t y = 0; y < window_.y.size; ++y) {
      for (int64_t x = 0; x < window_.x.size; ++x) {
        for (int64_t channel = 0; channel < shape.group_channels(); ++channel) {
          taps_.push_back(y * window_.y.dilation * row_size_ + x * window_.x.dilation * window_.channels +
                          channel);
        }
      }
    }
  }

  std::string name() const override { return "DirectConv"; }
  Piece largest_piece() const override { return piece_; }
  bool splits_filters() const override {
    return shape.groups == 1 && shape.filters >= shape.batch * shape.output_pixels();
  }
  int64_t scratch_size() const override {
    return padded_size() + band * round_up(shape.group_filters(), tuned_.panel);
  }

  Prepacking prepare_filter(bool forward) const override {
    const int64_t sections = forward ? 1 : runs_;
    const int64_t stride = forward ? packed_group_size() : packed_run_size();
    return {"PackFilter",
            fmt::format("{} {} {}", forward, sections, shape.groups),
            {DType::float32, {shape.groups * sections, stride}},
            {[=, self = shared_from_this()](const Buffers& data) {
              self->pack_filter(data.in<float>(0), sections, !forward, data.out<float>(), stride);
            }}};
  }

  void forward(const Piece& piece, const float* x, const float* filter, kernels::Epilogue epilogue, float* y,
               float* scratch) const override {
    const int64_t patch = shape.patch_size();
    const float* images = padded(piece, x, scratch);
    for (int64_t group = 0; group < shape.groups; ++group) {
      const int64_t column = group * shape.group_filters();
      tuned_.multiply({.a = images + group * shape.group_channels(),
                       .a_rows = {0, &pixels_[piece.first_row * window_.x.output]},
                       .a_depth = {0, taps_.data()},
                       .b = {filter + group * packed_group_size() + piece.first_filter * patch, tuned_.panel,
                             patch * tuned_.panel},
                       .c = y + column,
                       .c_rows = {shape.filters},
                       .rows = piece.images * piece.rows * window_.x.output,
                       .columns = piece.filters / shape.groups,
                       .depth = patch,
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
  bool needs_padding() const { return image_size_ != shape.input_size(); }
  int64_t padded_size() const {
    return needs_padding() ? round_up(checked_product(piece_.images, image_size_), 16) : 0;
  }
  int64_t packed_group_size() const {
    return shape.patch_size() * round_up(shape.group_filters(), tuned_.panel);
  }
  int64_t packed_run_size() const {
    return shape.group_filters() * round_up(shape.patch_size() / runs_, tuned_.panel);
  }

  int64_t plain_row_size() const { return window_.x.input * window_.channels; }
  /// Of an input row, counted over all images.
  int64_t padded_place(int64_t row) const {
    return row / window_.y.input * image_size_ + (row % window_.y.input + window_.y.padding) * row_size_ +
           window_.x.padding * window_.channels;
  }

  const float* padded(const Piece& piece, const float* x, float* scratch) const {
    if (!needs_padding()) return x;
    const kernels::WindowAxis& y = window_.y;
    const int64_t begin = piece.first_row * y.stride;
    const int64_t end = begin + (piece.rows - 1) * y.stride + (y.size - 1) * y.dilation + 1;
    share_evenly(piece.images * (end - begin), 1, [&](int64_t first, int64_t last) {
      for (int64_t done = first; done < last; ++done) {
        const int64_t image = done / (end - begin), row = begin + done % (end - begin);
        std::fill_n(scratch + image * image_size_ + row * row_size_, row_size_, 0.0F);
        if (row < y.padding || row - y.padding >= y.input) continue;
        const int64_t plain = image * y.input + row - y.padding;
        std::copy_n(x + plain * plain_row_size(), plain_row_size(), scratch + padded_place(plain));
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
        if (columns % (panel / 2) != 0 || filters > 4 * panel) {
          share_evenly(columns, panel, [&](int64_t begin, int64_t end) {
            tuned_.pack({dy.data + begin, filters}, depth, end - begin,
                        scratch + padded_size() + begin * depth);
          });
          dy = {scratch + padded_size(), panel, depth * panel};
        }
        multiply_shared({.a = x + group * shape.group_channels(),
                         .a_rows = {0, taps_.data()},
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
    float* sums = needs_padding() ? scratch : piece.dx;
    zero_shared(sums, piece.images * image_size_);
    const int64_t filters = shape.filters;
    const int64_t depth = shape.group_filters();
    const int64_t run_length = shape.patch_size() / runs_;
    for (int64_t first = 0, pixels = piece.images * shape.output_pixels(); first < pixels; first += band) {
      for (int64_t run = 0; run < shape.groups * runs_; ++run) {
        const int64_t group = run / runs_;
        const kernels::PanelProduct product{
            .a = piece.dy + first * filters + group * depth,
            .a_rows = {filters},
            .b = {piece.filter + run * packed_run_size(), tuned_.panel, depth * tuned_.panel},
            .c = sums + group * shape.group_channels() + taps_[run % runs_ * run_length],
            .c_rows = {0, &pixels_[first]},
            .rows = std::min(band, pixels - first),
            .columns = run_length,
            .depth = depth,
            .adds = true};
        // Neighbouring pixels' runs of several taps overlap.
        joins_taps() ? tuned_.multiply(product) : multiply_shared(product);
      }
    }
    if (!needs_padding()) return;
    share_evenly(piece.images * window_.y.input, 1, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        std::copy_n(sums + padded_place(row), plain_row_size(), piece.dx + row * plain_row_size());
    });
  }

  const kernels::Window& window_ = shape.window;
  /// Of the padded images.
  int64_t row_size_;
  int64_t image_size_;
  /// A patch consists of this many runs of neighbouring elements.
  int64_t runs_;
  Piece piece_{};
  Dims pixels_;
  Dims taps_;
};

}  // namespace

std::shared_ptr<const ConvMethod> direct_method(const Convolution& shape) {
  return std::make_shared<Direct>(shape);
}

}  // namespace gradweave
