// Runs one model tuned, with the rewrites off and in float64, and compares the results.
#pragma once

#include <gradweave/ops.h>

#include <random>

#include "testing.h"

/// Seeded choices. Only the engine's own output is used, which is the same with every standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  int64_t one_of(const std::vector<int64_t>& choices) { return choices[between(0, std::ssize(choices) - 1)]; }
  /// float32 in (-1, 1), of which this share is zero.
  gw::Tensor tensor(const gw::Shape& shape, double zeros = 0);

 private:
  std::mt19937_64 engine_;
};

/// Builds the results from placeholders or variables that hold the inputs.
using Model = std::function<std::vector<gw::Output>(const std::vector<gw::Output>& inputs)>;

struct Setting {
  gw::DType dtype = gw::DType::float32;
  gw::SessionOptions options = {.threads = 1};
  /// All inputs but the first are variables, which lets the planner pack them once.
  bool uses_variables = false;
  /// The run also writes those variables, as a training step does.
  bool trains = false;
  gw::Profile* profile = nullptr;
};

std::vector<gw::Tensor> evaluate(const Model& model, const std::vector<gw::Tensor>& inputs,
                                 const Setting& setting);

bool have_same_bits(const gw::Tensor& a, const gw::Tensor& b);

/// The largest difference over the largest expected value.
double relative_error(const gw::Tensor& found, const gw::Tensor& expected);

/// Each result, after the gradients of their squares' sum with respect to all inputs.
std::vector<gw::Output> with_gradients(std::vector<gw::Output> results,
                                       const std::vector<gw::Output>& inputs);

/// Requires agreement within the tolerance, and the same bits on one thread and on several. Returns the
/// kernels' names.
std::string check_tuned(const Model& model, const std::vector<gw::Tensor>& inputs,
                        gw::Precision precision = gw::Precision::float32, double tolerance = 1e-4);

/// The names of the kernels that run the model, each followed by a space.
std::string kernels_of(const Model& model, const std::vector<gw::Tensor>& inputs, Setting setting = {});
