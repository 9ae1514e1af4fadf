// What the tests on several ranks share. Each rank also trains alone, and compares.
#pragma once

#include <gradweave/mpi.h>

#include <cmath>

#include "testing.h"

inline gw::World all_ranks() {
  const gw::World world = gw::mpi::join();
  REQUIRE(world.size() > 1);
  return world;
}

/// Rows of normal numbers, and one of three classes that follows from them.
inline gw::Dataset points(int64_t rows, const gw::Shape& row_shape = {4}) {
  gw::Random random(5);
  std::vector<int64_t> dims = row_shape.dims();
  dims.insert(dims.begin(), rows);
  gw::Tensor x(gw::DType::float32, gw::Shape(dims));
  for (float& value : x.values<float>()) value = static_cast<float>(random.normal());
  std::vector<int32_t> classes;
  for (int64_t row = 0; row < rows; ++row) {
    const std::vector<float> values = x.rows(row, row + 1).to_vector<float>();
    classes.push_back((values[0] > 0) + (values[1] > 0));
  }
  return {{"x", x}, {"y", gw::Tensor::of({rows}, classes)}};
}

/// All of a session's variables, end to end.
inline std::vector<double> state_of(gw::Session session) {
  std::vector<double> state;
  for (const gw::Variable& variable : session.graph().variables())
    std::ranges::copy(session.value(variable).to_vector<double>(), std::back_inserter(state));
  return state;
}

/// NaN if either has one.
inline double largest_difference(const std::vector<double>& a, const std::vector<double>& b) {
  REQUIRE(a.size() == b.size());
  double largest = 0;
  for (size_t index = 0; index < a.size() && !std::isnan(largest); ++index) {
    const double difference = std::abs(a[index] - b[index]);
    if (!(difference <= largest)) largest = difference;
  }
  return largest;
}

/// How many ranks have other bits than rank 0.
inline double ranks_that_differ(const gw::World& world, const std::vector<double>& values) {
  const gw::Progress own{.tensors = {{"values", gw::Tensor::of({values.size()}, values)}}};
  const gw::Progress first = world.broadcast(gw::Session(gw::Graph()), own);
  return world.sum(first.tensors.at("values").to_vector<double>() != values);
}
