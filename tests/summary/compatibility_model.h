// The model of tests/fixtures/versions. Files of every release must fit it, so it never changes.
#pragma once

#include <gradweave/gradweave.h>

struct CompatibilityModel {
  CompatibilityModel() {
    namespace gw = gradweave;
    const auto x = gw::placeholder(graph, "x", {gw::any, 3});
    out = graph.scoped("layer", [&] {
      const auto weights = gw::variable(graph, "weights", {3, 8}, gw::init::normal(1));
      gw::summary::histogram("weights", weights);
      return gw::tanh(gw::matmul(x, weights), "out");
    });
    const auto loss = gw::reduce_mean(gw::square(gw::dropout(out, 0.5) - 1), {}, {}, "loss");
    gw::Adam({.learning_rate = 0.1}).minimize(loss, {.global_step = gw::global_step(graph)});
    gw::summary::scalar("cost", loss);
    summaries = gw::summary::merge_all(graph);
  }

  static gradweave::Feeds feeds(const gradweave::Graph& graph) {
    return {{graph.tensor("x"), gradweave::Tensor::of<float>({2, 3}, {0.1F, 0.2F, 0.3F, -0.5F, 0, 0.5F})}};
  }

  gradweave::Graph graph{{.seed = 7}};
  gradweave::Output out;
  gradweave::Output summaries;
};
