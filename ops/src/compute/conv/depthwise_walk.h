// A row of a depthwise convolution's result is cut into runs of pixels that have the same taps inside the
// image, so nothing is padded.
#pragma once

#include <algorithm>

#include "support/window.h"

namespace gradweave {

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

class ImageWalk {
 public:
  ImageWalk(const kernels::Window& window, bool is_forward)
      : rows_(window.y, is_forward, false),
        columns_(window.x, is_forward, true),
        taps_across_(window.x.size),
        channels_(window.channels) {}

  /// Calls `visit(run, its first column)`. The taps are counted from the start of the source image, and
  /// `scratch` has room for a filter's.
  template <class Visit>
  void for_each_run(int64_t row, void* scratch, const Visit& visit) const {
    auto* const taps = static_cast<kernels::Tap*>(scratch);
    for (const AxisRun& run : columns_.runs) {
      int64_t count = 0;
      for (const kernels::Tap& down : rows_.runs[row].taps) {
        for (const kernels::Tap& across : run.taps) {
          taps[count++] = {(down.x * columns_.source_length + across.x) * channels_,
                           (down.weight * taps_across_ + across.weight) * channels_};
        }
      }
      visit(kernels::PixelRun{taps, count, run.count, columns_.source_step * channels_,
                              columns_.step * channels_, channels_},
            run.first);
    }
  }

 private:
  AxisWalk rows_;
  AxisWalk columns_;
  int64_t taps_across_;
  int64_t channels_;
};

}  // namespace gradweave
