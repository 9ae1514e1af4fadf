// A few float32 ops, so that the core is tested without the room `ops`.
#pragma once

#include <gradweave/core.h>

#include <atomic>

namespace small {

using gradweave::Graph;
using gradweave::Output;
using gradweave::Variable;
using Floats = std::vector<float>;

/// How often the kernel of `plus` has been set up and run, and how many of its set-ups are alive.
struct PlusCounts {
  std::atomic<int> prepared = 0;
  std::atomic<int> ran = 0;
  std::shared_ptr<int> token = std::make_shared<int>();
  long alive() const { return token.use_count() - 1; }
};
extern PlusCounts plus_counts;

/// For operands of one shape.
Output plus(const Output& a, const Output& b, std::string_view name = {});
/// Gives `x` and `-x`.
gradweave::Node both_signs(const Output& x);
/// Fails on a negative element.
Output non_negative(const Output& x);
Output increment(const Variable& variable, const Output& delta);
/// Ones, of the shape that the integer vector spells.
Output ones(const Output& shape);
/// An int64 pair: the key and the counter of its random stream.
Output stream(const Graph& graph, std::string_view name = {});
/// Gives `x`, and calls `action`, which must outlive the runs, from inside its kernel.
Output call(const Output& x, const std::function<void(const gradweave::Buffers&)>& action,
            gradweave::OpKind kind = gradweave::OpKind::pure);

Output number(const Graph& graph, float value, std::string_view name = {});
Variable scalar_variable(const Graph& graph, std::string_view name, float initial);
gradweave::Tensor vector(const Floats& values);

}  // namespace small
