// Winograd's convolution: a group of tiles is transformed, multiplied by the filter once for each frequency,
// and transformed back, all within one thread's cache. The gradients are the transposes of these stages, and
// share the transform of the output's gradient.
#include "compute/conv/method.h"

namespace gradweave {
namespace {

using kernels::tile_side;

/// An odd number of cache lines, so that the frequencies of one tile fall into different cache sets.
int64_t odd_lines(int64_t floats) { return (ceil_div(floats, 16) | 1) * 16; }

class Winograd : public ConvMethod {
 public:
  explicit Winograd(const Convolution& convolution)
      : ConvMethod(convolution),
        transforms_(window_.y.size == 3 ? tuned_.winograd3x3 : tuned_.winograd5x5),
        frequencies_((window_.y.size + 3) * (window_.y.size + 3)),
        down_(ceil_div(window_.y.output, tile_side)),
        across_(ceil_div(window_.x.output, tile_side)),
        channels_(round_up(window_.channels, tuned_.panel / 2)),
        filters_(round_up(shape.filters, tuned_.panel / 2)),
        zeros_(8 * std::max(window_.channels, shape.filters)) {
    constexpr int64_t preferred_tiles = 48;
    piece_ = piece_of(preferred_tiles * tile_side * tile_side, down_ * across_ * tile_side * tile_side);
    group_ = std::min(piece_.images * down_ * across_, preferred_tiles * 3 / 2);
  }

  std::string name() const override { return "WinogradConv"; }
  Piece largest_piece() const override { return piece_; }
  bool splits_filters() const override { return shape.filters >= 2 * shape.batch * down_ * across_; }
  int64_t scratch_size() const override {
    return frequencies_ * (input_stride() + output_stride()) + std::max(input_stride(), output_stride());
  }
  int64_t sums_size() const override { return frequencies_ * filter_stride(true); }

  Prepacking prepare_filter(bool forward) const override {
    const int64_t taps = window_.y.size * window_.x.size;
    const int64_t stride = filter_stride(forward);
    return {"TransformFilter",
            forward ? "forward" : "backward",
            {DType::float32, {frequencies_, stride}},
            {[=, self = shared_from_this(), transform = transforms_.transform_filters,
              count = filter_size(forward)](const Buffers& data) {
               self->pack_filter(data.in<float>(0), taps, !forward, data.scratch<float>(), stride);
               parallel_ranges(count, 256, [&](int64_t begin, int64_t end, int) {
                 transform(data.scratch<float>() + begin, data.out<float>() + begin, end - begin, stride);
               });
             },
             taps * stride * sizeof(float)},
            false};
  }

  void forward(const Piece& piece, const float* x, const float* filter, kernels::Epilogue epilogue, float* y,
               float* scratch) const override {
    // Each frequency's outputs overwrite the inputs of the one before, which are still in the cache.
    const int64_t stride = std::max(input_stride(), output_stride());
    float* inputs = scratch + stride;
    const int64_t columns = round_up(piece.filters, tuned_.panel / 2);
    const auto weights = [&](int64_t frequency) {
      return filter + frequency * filter_stride(true) + piece.first_filter * window_.channels;
    };
    const int64_t weight_count = window_.channels * columns;
    const bool streams_filter = frequencies_ * weight_count > 128 * 1024;
    for_each_group(piece, [&](kernels::Tiles in, kernels::Tiles out) {
      in.frequency_stride = out.frequency_stride = stride;
      out.used_channels = piece.filters;
      transforms_.transform_input(in, x, zeros_.data(), inputs);
      for (int64_t frequency = 0; frequency < frequencies_; ++frequency) {
        format_.multiply(
            {.a = inputs + frequency * in.frequency_stride,
             .a_rows = {channels_},
             .b = {weights(frequency), tuned_.panel, window_.channels * tuned_.panel},
             .c = scratch + frequency * out.frequency_stride,
             .c_rows = {filters_},
             .rows = in.count,
             .columns = columns,
             .depth = window_.channels,
             .prefetch = streams_filter
                             ? kernels::Prefetch{weights((frequency + 1) % frequencies_), 1, weight_count}
                             : share(x + piece.images * shape.input_size(), piece.images * shape.input_size(),
                                     frequency)});
      }
      transforms_.finish_output(out, scratch, epilogue, y);
    });
  }

  void backward(const BackwardPiece& piece, float* scratch) const override {
    float* inputs = scratch;
    float* outputs = scratch + frequencies_ * input_stride();
    // With a few tasks for each worker, the frequencies need not be a multiple of their number.
    const int64_t slices =
        std::min(ceil_div(4 * worker_count(), frequencies_), ceil_div(window_.channels, tuned_.panel));
    const int64_t width = round_up(ceil_div(window_.channels, slices), tuned_.panel);
    const int64_t across = ceil_div(window_.channels, width);
    for_each_group(
        {piece.images, 0, window_.y.output}, [&](const kernels::Tiles& in, const kernels::Tiles& out) {
          share_evenly(in.count, 1, [&](int64_t begin, int64_t end) {
            transforms_.transform_output_gradient(some_of(out, begin, end), piece.dy, zeros_.data(),
                                                  outputs + begin * filters_);
            if (piece.x)
              transforms_.transform_input(some_of(in, begin, end), piece.x, zeros_.data(),
                                          inputs + begin * channels_);
          });
          parallel_for(frequencies_ * across, [&](int64_t task, int) {
            const int64_t frequency = task / across, channel = task % across * width;
            multiply_gradients(piece, in, frequency, channel, width, inputs + frequency * in.frequency_stride,
                               outputs + frequency * out.frequency_stride);
          });
          if (piece.dx && in.first == 0) zero_shared(piece.dx, piece.images * shape.input_size());
          if (piece.dx) add_input_gradient(in, inputs, piece.dx);
        });
  }

  void finish_sums(const float* sums, float* dfilter) const override {
    share_evenly(window_.channels, 1, [&](int64_t begin, int64_t end) {
      for (int64_t channel = begin; channel < end; ++channel) {
        transforms_.filter_gradients(sums + channel * filters_, dfilter + channel * shape.filters,
                                     shape.filters, filter_stride(true), window_.channels * shape.filters);
      }
    });
  }

 private:
  static kernels::Tiles some_of(kernels::Tiles tiles, int64_t begin, int64_t end) {
    tiles.first += begin;
    tiles.count = end - begin;
    return tiles;
  }

  /// For one frequency, and up to `width` of the input's channels.
  void multiply_gradients(const BackwardPiece& piece, const kernels::Tiles& in, int64_t frequency,
                          int64_t channel, int64_t width, float* x, const float* dy) const {
    const int64_t panel = tuned_.panel, size = piece.images * shape.input_size();
    if (piece.x) {
      format_.multiply({.a = x + channel,
                        .a_depth = {channels_},
                        .b = {dy, filters_, panel},
                        .c = piece.filter_sums + frequency * filter_stride(true) + channel * filters_,
                        .c_rows = {filters_},
                        .rows = std::min(width, window_.channels - channel),
                        .columns = filters_,
                        .depth = in.count,
                        .adds = piece.resumes || in.first > 0,
                        .prefetch = share(piece.x + size, size, frequency)});
    }
    // The input's gradient takes the place of the input, which is still in the cache.
    if (piece.dx) {
      format_.multiply({.a = dy,
                        .a_rows = {filters_},
                        .b = {piece.filter + frequency * filter_stride(false) + channel * shape.filters,
                              panel, shape.filters * panel},
                        .c = x + channel,
                        .c_rows = {channels_},
                        .rows = in.count,
                        .columns = std::min(width, channels_ - channel),
                        .depth = shape.filters});
    }
  }

  /// The tiles of one image overlap, so only images and channels can be shared out.
  void add_input_gradient(const kernels::Tiles& in, const float* inputs, float* dx) const {
    const int64_t per_image = down_ * across_, first_image = in.first / per_image;
    const int64_t images = ceil_div(in.first + in.count, per_image) - first_image;
    const int64_t width = round_up(ceil_div(window_.channels, ceil_div(worker_count(), images)), 16);
    const int64_t across = ceil_div(window_.channels, width);
    parallel_for(images * across, [&](int64_t task, int) {
      const int64_t start = (first_image + task / across) * per_image - in.first,
                    channel = task % across * width;
      const int64_t begin = std::max<int64_t>(start, 0);
      kernels::Tiles tiles = some_of(in, begin, std::min(start + per_image, in.count));
      tiles.used_channels = std::min(width, window_.channels - channel);
      transforms_.add_input_gradient(tiles, inputs + begin * channels_ + channel, dx + channel);
    });
  }

  int64_t input_stride() const { return odd_lines(group_ * channels_); }
  int64_t output_stride() const { return odd_lines(group_ * filters_); }
  int64_t filter_size(bool forward) const {
    return forward ? window_.channels * round_up(shape.filters, tuned_.panel)
                   : shape.filters * round_up(window_.channels, tuned_.panel);
  }
  int64_t filter_stride(bool forward) const { return odd_lines(filter_size(forward)); }

  /// One frequency's part of the images that follow a piece, which the same thread will probably take next.
  kernels::Prefetch share(const float* data, int64_t size, int64_t frequency) const {
    const int64_t length = size / frequencies_;
    return {data + frequency * length, 1, length};
  }

  /// Calls `visit(input tiles, output tiles)`. The output's are counted from the piece's first row.
  template <class Visit>
  void for_each_group(const Piece& piece, const Visit& visit) const {
    const int64_t down = ceil_div(piece.rows, tile_side);
    const int64_t tiles = piece.images * down * across_;
    for (int64_t group = 0, groups = ceil_div(tiles, group_); group < groups; ++group) {
      const int64_t first = tiles * group / groups;
      const int64_t count = tiles * (group + 1) / groups - first;
      visit(kernels::Tiles{window_.y.input, window_.x.input, window_.channels,
                           piece.first_row - window_.y.padding, -window_.x.padding, down, across_, first,
                           count, channels_, input_stride(), window_.channels},
            kernels::Tiles{piece.rows, window_.x.output, shape.filters, 0, 0, down, across_, first, count,
                           filters_, output_stride(), shape.filters});
    }
  }

  const kernels::Window& window_ = shape.window;
  const kernels::Winograd& transforms_;
  int64_t frequencies_;
  /// Tiles in an image.
  int64_t down_;
  int64_t across_;
  /// Padded to whole vectors.
  int64_t channels_;
  int64_t filters_;
  std::vector<float> zeros_;
  Piece piece_{};
  /// The most tiles that are transformed at once.
  int64_t group_ = 0;
};

}  // namespace

std::shared_ptr<const ConvMethod> winograd_method(const Convolution& shape) {
  return std::make_shared<Winograd>(shape);
}

}  // namespace gradweave
