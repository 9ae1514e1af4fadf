// The table of op cases. Each family's file adds its rows, and table_test.cc runs every check on every row.
#pragma once

#include <gradweave/core.h>
#include <gradweave/ops.h>

#include <cmath>

#include "array.h"

namespace gw = gradweave;

namespace cases {

using gw::DType;
using gw::Output;

struct Input {
  Dims dims;
  /// `unknown` is a real, which is tried as float32 and as float64.
  DType dtype = DType::unknown;
  /// The elements are drawn from [low, high), unless they are given.
  double low = -2;
  double high = 2;
  Doubles values = {};
};

inline Input real(const Dims& dims, double low = -2, double high = 2) {
  return {dims, DType::unknown, low, high};
}
inline Input positive(const Dims& dims) { return real(dims, 0.5, 3); }
inline Input ints(const Dims& dims, int low = -9, int high = 10, DType dtype = DType::int32) {
  return {dims, dtype, 1.0 * low, 1.0 * high};
}
inline Input bools(const Dims& dims) { return ints(dims, 0, 2, DType::boolean); }
/// Given reals may sit on a kink, so a sample that has any is checked for its values alone.
inline Input given(const Dims& dims, const Doubles& values, DType dtype = DType::unknown) {
  return {dims, dtype, 0, 0, values};
}
inline Input given_ints(const Doubles& values) { return given({std::ssize(values)}, values, DType::int32); }

/// The inputs of one trial.
using Sample = std::vector<Input>;

template <class T>
struct OneOrMore : std::vector<T> {
  OneOrMore(const T& one) : std::vector<T>{one} {}
  OneOrMore(std::vector<T> more) : std::vector<T>(std::move(more)) {}
};

using Tensors = const std::vector<Output>&;
using Arrays = const std::vector<Array>&;
using Build = std::function<OneOrMore<Output>(Tensors)>;
using Reference = std::function<OneOrMore<Array>(Arrays)>;

/// What the builder must be told about its inputs' shapes.
enum class Needs { nothing, rank, dims };

struct Case {
  std::string name;
  Build build;
  Reference reference;
  std::vector<Sample> samples;
  /// Derivatives up to this order are compared with central differences. With 3, take it as any order.
  int order = 3;
  Needs needs = Needs::nothing;
  /// How many leading inputs are variables that it writes: see `written`.
  size_t writes = 0;
  /// For a statistic of random numbers: the error that is allowed instead of rounding.
  double sampling_error = 0;
};

/// A call that must throw gw::Error: as it is built if the shapes are known, else at the latest when it runs.
struct Mistake {
  std::string message;
  Build build;
  Sample sample;
  /// Whether only the data is at fault, so that no error is due before the run.
  bool in_data = false;
  size_t writes = 0;
};

struct Table {
  std::vector<Case> cases;
  std::vector<Mistake> mistakes;

  void add(Case row) { cases.push_back(std::move(row)); }
  void refuse(Mistake row) { mistakes.push_back(std::move(row)); }
};

/// The variable behind one of the inputs that `Case::writes` counts.
gw::Variable written(const Output& input);
/// An op that has no builder of its own, or attributes that its builder does not offer.
std::vector<Output> raw(std::string_view type, Tensors inputs, gw::Attrs attrs = {});
/// An int32 constant in the graph of `beside`.
Output list(const Output& beside, const Dims& numbers);
Output number(const Output& beside, int number);

void add_maths(Table& table);
void add_products(Table& table);
void add_reductions(Table& table);
void add_shapes(Table& table);
void add_slices(Table& table);
void add_networks(Table& table);
void add_images(Table& table);
void add_state(Table& table);
void add_imported(Table& table);
void add_control(Table& table);
void add_mistakes(Table& table);

const Table& table();

}  // namespace cases
