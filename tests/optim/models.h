// Small models and data sets that the tests of models share.
#pragma once

#include <gradweave/gradweave.h>

#include <cmath>

#include "testing.h"

using Reals = std::vector<float>;

/// Points around (2, 2) with variance 10, labelled by which coordinate is the larger.
inline gw::Dataset points(int64_t count) {
  gw::Random random(count);
  std::vector<double> x;
  std::vector<int64_t> y;
  for (int64_t row = 0; row < count; ++row) {
    for (int axis = 0; axis < 2; ++axis) x.push_back(2 + std::sqrt(10) * random.normal());
    y.push_back(x[2 * row] > x[2 * row + 1] ? 1 : 0);
  }
  return {{"x", gw::Tensor::of({count, 2}, x)}, {"y", gw::Tensor::of({count}, y)}};
}

inline gw::Model classifier(uint64_t seed = 0, const gw::SessionOptions& session = {}) {
  gw::Sequential model({2},
                       {gw::BatchNorm({.momentum = 0.9}), gw::Dense(8, {.activation = gw::relu}),
                        gw::Dropout(0.1), gw::Dense(2, {.activation = gw::softmax})},
                       {.seed = seed, .session = session});
  model.compile(gw::Adam({.learning_rate = 0.02}), gw::loss::sparse_categorical_cross_entropy(),
                {gw::metric::accuracy()});
  return model;
}

/// y = w x, from w = 0.
inline gw::Model line(double rate) {
  gw::Sequential model({1}, {gw::Dense(1, {.bias = false, .initializer = gw::init::zeros()})});
  model.compile(gw::SGD({.learning_rate = rate}), gw::loss::mean_squared_error());
  return model;
}

inline gw::Dataset pairs(const Reals& x, const Reals& y) {
  return {{"x", gw::Tensor::of({x.size()}, x)}, {"y", gw::Tensor::of({y.size()}, y)}};
}

inline Reals values_of(const gw::Model& model, const std::vector<gw::Variable>& variables) {
  Reals all;
  for (const gw::Variable& variable : variables)
    std::ranges::copy(model.session().value(variable).to_vector<float>(), std::back_inserter(all));
  return all;
}

inline Reals weights_of(const gw::Model& model) { return values_of(model, model.network().variables()); }

inline const gw::FitOptions quietly{.verbose = false};

/// `function` of the input times one weight of 1.
inline gw::Model through(const gw::Shape& row_shape, const gw::Activation& function) {
  return {row_shape, gw::Lambda([function](const gw::Output& x) {
            return function(x * gw::Dense(1, {.bias = false, .initializer = gw::init::ones()})(
                                    gw::fill(x.graph(), {1, 1}, 1)));
          })};
}

inline gw::Dataset rows_of(const gw::Shape& x_shape, const Reals& x, const Reals& y) {
  return {{"x", gw::Tensor::of(x_shape, x)},
          {"y", gw::Tensor::of({y.size()}, y).reshape({x_shape[0], gw::any})}};
}
