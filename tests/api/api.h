// These tests are programs that a user could write: they use the public API and nothing else.
#pragma once

#include <gradweave/gradweave.h>

#include "testing.h"

/// A layer as a user writes it: it owns its variables, and can be applied any number of times.
class Linear {
 public:
  Linear(const gw::Graph& graph, std::string_view name, int inputs, int outputs,
         gw::DType dtype = gw::DType::float32) {
    const gw::Scope scope = graph.scope(name);
    weights = gw::variable(graph, "weights", {inputs, outputs}, gw::init::glorot_uniform(), {.dtype = dtype});
    bias = gw::variable(graph, "bias", {outputs}, gw::init::zeros(), {.dtype = dtype});
  }
  gw::Output operator()(const gw::Output& x) const { return gw::matmul(x, weights) + bias; }

  gw::Variable weights;
  gw::Variable bias;
};

/// The values of `variables`, end to end.
inline std::vector<float> snapshot(gw::Session& session, const std::vector<gw::Variable>& variables) {
  std::vector<float> all;
  for (const gw::Tensor& value : session.run(variables))
    std::ranges::copy(value.values<float>(), std::back_inserter(all));
  return all;
}
