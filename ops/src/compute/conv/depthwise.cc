// Convolution of each channel on its own. A row of the result is cut into runs of pixels that have the same
// taps inside the image, so nothing is padded. The input's gradient is the same sum, with taps of its own.
#include "compute/conv/method.h"

namespace gradweave {
namespace {

/// Evenly spaced places along one axis of the result. Each tap is a place in the source, for the first of
/// them, and a place in the filter.
struct AxisRun {
  int64_t first;
  int64_t count;
  std::vector<kernels::Tap> taps;
};

/// How the convolution, or the input's gradient, reads along one axis.
struct AxisWalk {
  AxisWalk(const kernels::WindowAxis& axis, bool is_forward, bool joins)
      : length(is_forward ? axis.output : axis.input),
        source_length(is_forward ? axis.input : axis.output),
        step(is_forward || !joins ? 1 : axis.stride),
        source_step(is_forward ? axis.stride : 1) {
    for (int64_t phase = 0; phase < std::min(step, length); ++phase) {
      for (int64_t place = phase; place < length; place += step) {
        std::vector<kernels::Tap> taps;
        for (int64_t tap = 0; tap < axis.size; ++tap) {
          const int64_t shift = tap * axis.dilation - axis.padding;
          const int64_t source = is_forward ? place * axis.stride + shift : (place - shift) / axis.stride;
          if (source >= 0 && source < source_length && (is_forward || (place - shift) % axis.stride == 0))
            taps.push_back({source, tap});
        }
        const auto weight = &kernels::Tap::weight;
        if (joins && place > phase && std::ranges::equal(taps, runs.back().taps, {}, weight, weight)) {
          ++runs.back().count;
        } else {
          runs.push_back({place, 1, std::move(taps)});
        }
      }
    }
  }

  int64_t length;
  int64_t source_length;
  int64_t step;
  int64_t source_step;
  std::vector<AxisRun> runs;
};

struct ImageWalk {
  ImageWalk(const kernels::Window& window, bool is_forward)
      : rows(window.y, is_forward, false), columns(window.x, is_forward, true) {}

  AxisWalk rows;
  AxisWalk columns;
};

class Depthwise : public ConvMethod {
 public:
  using ConvMethod::ConvMethod;

  std::string name() const override { return "DepthwiseConv"; }
  Piece largest_piece() const override {
    constexpr int64_t piece_outputs = 64 * 1024;
    return piece_of(std::max<int64_t>(piece_outputs / channels_, 1), shape.output_pixels());
  }
  int64_t scratch_size() const override { return taps_size() * ceil_div(channels_, least_channels); }
  Prepacking prepare_filter(bool /*forward*/) const override { return {}; }

  void forward(const Piece& piece, const float* x, const float* filter, kernels::Epilogue epilogue, float* y,
               float* scratch) const override {
    const int64_t width = forward_.columns.length;
    for (int64_t done = 0; done < piece.images * piece.rows; ++done) {
      const float* image = x + done / piece.rows * shape.input_size();
      for_each_run(forward_, piece.first_row + done % piece.rows, scratch,
                   [&](const kernels::PixelRun& run, int64_t column) {
                     const int64_t pixel = done * width + column;
                     tuned_.depthwise(run, image, filter, epilogue.at(pixel, 0), y + pixel * channels_);
                   });
    }
  }

  void backward(const BackwardPiece& piece, float* scratch) const override {
    if (piece.x && !piece.resumes) zero_shared(piece.filter_sums, sums_size());
    share_evenly(channels_, least_channels, [&](int64_t begin, int64_t end) {
      for (int64_t image = 0; image < piece.images; ++image)
        backward_image(piece, image, begin, end - begin, scratch + begin / least_channels * taps_size());
    });
  }

 private:
  /// Of one task: a line of the cache.
  static constexpr int64_t least_channels = 16;

  /// Both gradients move down the image together, and so share the rows of dy in the cache.
  void backward_image(const BackwardPiece& piece, int64_t image, int64_t channel, int64_t count,
                      float* scratch) const {
    const auto& [y, x, channels] = shape.window;
    const float* dy = piece.dy + image * shape.output_size() + channel;
    const int64_t input = image * shape.input_size() + channel;
    for (int64_t row = 0, input_row = 0; row < y.output; ++row) {
      if (piece.x) {
        for_each_run(forward_, row, scratch, [&](kernels::PixelRun run, int64_t column) {
          run.channels = count;
          tuned_.add_depthwise_filter_gradient(
              run, piece.x + input, dy + (row * width() + column) * channels_, piece.filter_sums + channel);
        });
      }
      for (; piece.dx && input_row < y.input * (row + 1) / y.output; ++input_row) {
        float* dx = piece.dx + input + input_row * x.input * channels;
        for_each_run(backward_, input_row, scratch, [&](kernels::PixelRun run, int64_t column) {
          run.channels = count;
          tuned_.depthwise(run, dy, piece.filter + channel, {}, dx + column * channels_);
        });
      }
    }
  }

  int64_t taps_size() const {
    return round_up(shape.patch_size() * static_cast<int64_t>(sizeof(kernels::Tap) / sizeof(float)), 16);
  }
  int64_t width() const { return shape.window.x.output; }

  /// Calls `visit(run, its first column)`. The taps are counted from the start of the source image.
  template <class Visit>
  void for_each_run(const ImageWalk& walk, int64_t row, float* scratch, const Visit& visit) const {
    auto* const taps = reinterpret_cast<kernels::Tap*>(scratch);
    const AxisWalk& columns = walk.columns;
    for (const AxisRun& run : columns.runs) {
      int64_t count = 0;
      for (const kernels::Tap& down : walk.rows.runs[row].taps) {
        for (const kernels::Tap& across : run.taps) {
          taps[count++] = {(down.x * columns.source_length + across.x) * channels_,
                           (down.weight * shape.window.x.size + across.weight) * channels_};
        }
      }
      visit(kernels::PixelRun{taps, count, run.count, columns.source_step * channels_,
                              columns.step * channels_, channels_},
            run.first);
    }
  }

  int64_t channels_ = shape.window.channels;
  ImageWalk forward_{shape.window, true};
  ImageWalk backward_{shape.window, false};
};

}  // namespace

std::shared_ptr<const ConvMethod> depthwise_method(const Convolution& shape) {
  return std::make_shared<Depthwise>(shape);
}

}  // namespace gradweave
