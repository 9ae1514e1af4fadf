// Convolution of each channel on its own. The input's gradient is the same sum, with taps of its own.
#include "compute/conv/depthwise_walk.h"
#include "compute/conv/method.h"

namespace gradweave {
namespace {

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
    for (int64_t done = 0; done < piece.images * piece.rows; ++done) {
      const float* image = x + done / piece.rows * shape.input_size();
      forward_.for_each_run(
          piece.first_row + done % piece.rows, scratch, [&](const kernels::PixelRun& run, int64_t column) {
            const int64_t pixel = done * width() + column;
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
        forward_.for_each_run(row, scratch, [&](kernels::PixelRun run, int64_t column) {
          run.channels = count;
          tuned_.add_depthwise_filter_gradient(
              run, piece.x + input, dy + (row * width() + column) * channels_, piece.filter_sums + channel);
        });
      }
      for (; piece.dx && input_row < y.input * (row + 1) / y.output; ++input_row) {
        float* dx = piece.dx + input + input_row * x.input * channels;
        backward_.for_each_run(input_row, scratch, [&](kernels::PixelRun run, int64_t column) {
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

  int64_t channels_ = shape.window.channels;
  ImageWalk forward_{shape.window, true};
  ImageWalk backward_{shape.window, false};
};

}  // namespace

std::shared_ptr<const ConvMethod> depthwise_method(const Convolution& shape) {
  return std::make_shared<Depthwise>(shape);
}

}  // namespace gradweave
