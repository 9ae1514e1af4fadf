// One sample of one case, built as a graph in one of several ways.
#pragma once

#include <random>

#include "cases.h"

namespace cases {

/// What the inputs are in the graph.
enum class Source { placeholders, unknown_dims, unknown_rank, constants, variables };

struct Setting {
  DType real = DType::float64;
  Source source = Source::placeholders;
  bool rewrite = false;
  int threads = 1;
};

std::string describe(const Sample& sample);
std::string describe(const Setting& setting);

/// The sample's values, which are the same at each call, and exact in float32.
std::vector<Array> draw(const Sample& sample);
Array to_array(const gw::Tensor& tensor);

/// Nothing if `actual` has the expected shape and each value is near the expected one, else what is wrong.
/// `tolerance` is relative to the value, or to the median magnitude or 1 where those are larger.
std::string mismatch(const gw::Tensor& actual, const Array& expected, double tolerance);

class Trial {
 public:
  Trial(const Build& build, const Sample& sample, size_t writes, const Setting& setting);

  /// Builds the next order of derivatives: the gradients of a randomly weighted sum of `outputs`, or of the
  /// last order. It takes them with respect to the real inputs and all weights. Returns the sum.
  Output differentiate();
  std::vector<gw::Tensor> run(const std::vector<Output>& fetches, gw::Profile* profile = nullptr) {
    return session_.run(feeds_, fetches, gw::RunOptions{profile});
  }
  /// Nothing if `gradients` agree with central differences of `total` along random directions.
  std::string check_differences(const Output& total);

  gw::Graph graph;
  std::vector<Output> outputs;
  std::vector<Output> gradients;

 private:
  Output add_input(const Array& values, DType dtype, Source source);
  Array random_like(const Dims& dims);

  Setting setting_;
  gw::Session session_;
  gw::Feeds feeds_;
  std::vector<Output> reals_;
  std::mt19937 random_{7};
};

}  // namespace cases
