// Finds the ranges of the layers' data, and then the layers that the outputs can bear in int8.
#include <gradweave/ops.h>
#include <gradweave/summary/graph_file.h>
#include <gradweave/summary/quantize.h>

#include <cmath>

#include "core/fail.h"
#include "graph/quantize/layers.h"
#include "graph/queries.h"

namespace gradweave {
namespace {

using quantization::Int8Layer;
using Movements = std::vector<Quantized::Movement>;

/// The samples in batches, for any copy of their graph. A plain number goes into every batch.
class Batches {
 public:
  Batches(const Feeds& samples, int64_t batch_size) : samples_(samples), size_(batch_size) {
    if (batch_size < 1) fail("the batch size must be positive, not {}", batch_size);
    for (const auto& [tensor, value] : samples) {
      if (value.shape().rank() == 0) continue;
      if (rows_ > 0 && value.shape()[0] != rows_)
        fail("'{}' has {} rows of samples, but the input before it has {}", tensor.name(), value.shape()[0],
             rows_);
      rows_ = value.shape()[0];
      if (rows_ == 0) break;
      if (tensor.shape().rank() <= 0 || tensor.shape()[0] <= 0) continue;
      size_ = tensor.shape()[0];
      if (rows_ % size_ != 0)
        fail("'{}' takes {} rows at a time, so the samples must be a multiple of that, not {}", tensor.name(),
             size_, rows_);
    }
    if (rows_ == 0)
      fail("quantising needs samples: give some rows of real data for each of the model's inputs");
  }

  /// Calls `take(batch's number, results)`.
  void run(const Graph& graph, const std::vector<Output>& fetches,
           const std::function<void(size_t, std::vector<Tensor>)>& take) const {
    Session session(graph);
    for (int64_t first = 0; first < rows_; first += size_) {
      Feeds feeds;
      for (const auto& [tensor, value] : samples_) {
        if (graph.contains(tensor.node().name()))
          feeds.emplace_back(
              graph.node(tensor.node().name()).output(tensor.index()),
              value.shape().rank() == 0 ? value : value.rows(first, std::min(first + size_, rows_)));
      }
      take(first / size_, session.run(feeds, fetches));
    }
  }

 private:
  const Feeds& samples_;
  int64_t size_;
  int64_t rows_ = 0;
};

void calibrate(const Graph& frozen, const Batches& batches, std::vector<Int8Layer>& layers) {
  std::vector<Output> bounds;
  for (const Int8Layer& layer : layers) {
    const Output data =
        layer.data < 0 ? constant(frozen, Tensor::scalar(0.0F)) : layer.node.input(layer.data);
    bounds.insert(bounds.end(), {reduce_min(data), reduce_max(data)});
  }
  batches.run(frozen, bounds, [&](size_t, const std::vector<Tensor>& values) {
    for (auto value = values.begin(); Int8Layer & layer : layers) {
      const auto low = value++->item<float>(), high = value++->item<float>();
      layer.low = std::min(low, layer.low);
      layer.high = std::max(high, layer.high);
      if (!std::isfinite(layer.low) || !std::isfinite(layer.high))
        fail("on the samples, the input of '{}' is not finite; look for NaN and Inf in them",
             layer.node.name());
    }
  });
}

/// Compares copies of a model with the original.
class Judge {
 public:
  Judge(const Graph& frozen, const Batches& batches) : frozen_(frozen), batches_(batches) {
    batches.run(frozen, tensors_in(frozen.outputs()),
                [&](size_t, std::vector<Tensor> values) { expected_.push_back(std::move(values)); });
  }

  Movements movements(std::span<const Int8Layer> layers) const {
    const Graph graph = with_int8_layers(frozen_, layers);
    const std::vector<NamedTensor> outputs = graph.outputs();
    std::vector<Change> changes(outputs.size());
    batches_.run(graph, tensors_in(outputs), [&](size_t batch, const std::vector<Tensor>& values) {
      for (size_t output = 0; output < values.size(); ++output)
        changes[output].add(expected_[batch][output], values[output]);
    });
    Movements all;
    for (const Change& change : changes) {
      const NamedTensor& output = outputs[all.size()];
      const double share = change.moved == 0 ? 0 : change.moved / change.whole;
      all.push_back({output.name, std::isnan(share)                ? HUGE_VAL
                                  : is_real(output.tensor.dtype()) ? std::sqrt(share)
                                                                   : share});
    }
    return all;
  }

  static double furthest(const Movements& movements) {
    return std::ranges::max(movements, {}, &Quantized::Movement::distance).distance;
  }

 private:
  static bool is_real(DType dtype) {
    return is_floating(dtype) || dtype == DType::float16 || dtype == DType::bfloat16;
  }

  struct Change {
    void add(const Tensor& before, const Tensor& after) {
      if (before.dtype() == DType::string)
        return compare(before.values<std::string>(), after.values<std::string>());
      const std::vector<double> old = before.to_vector<double>(), now = after.to_vector<double>();
      if (!is_real(before.dtype())) return compare(old, now);
      // Where a shape follows from the data, what is missing counts as zero.
      for (size_t place = 0; place < std::max(old.size(), now.size()); ++place) {
        const double a = place < old.size() ? old[place] : 0, b = place < now.size() ? now[place] : 0;
        if (!std::isfinite(a)) continue;
        moved += (a - b) * (a - b);
        whole += a * a;
      }
    }
    void compare(const auto& old, const auto& now) {
      for (size_t place = 0; place < std::max(old.size(), now.size()); ++place, ++whole)
        moved += place >= std::min(old.size(), now.size()) || old[place] != now[place];
    }

    double moved = 0;
    double whole = 0;
  };

  Graph frozen_;
  const Batches& batches_;
  /// By batch and output.
  std::vector<std::vector<Tensor>> expected_;
};

/// Sorts the layers by the harm that each does on its own, and returns how many the outputs can bear.
size_t count_bearable(const Judge& judge, double tolerance, std::vector<Int8Layer>& layers) {
  std::map<int, double> harms;
  for (const Int8Layer& layer : layers)
    harms[layer.node.id()] = Judge::furthest(judge.movements({&layer, 1}));
  std::ranges::stable_sort(layers, {}, [&](const Int8Layer& layer) { return harms.at(layer.node.id()); });
  size_t bearable = 0;
  for (size_t too_many = layers.size(); bearable + 1 < too_many;) {
    const size_t count = (bearable + too_many) / 2;
    const double moved = Judge::furthest(judge.movements(std::span(layers).first(count)));
    (moved <= tolerance ? bearable : too_many) = count;
  }
  return bearable;
}

}  // namespace

Quantized quantize(const Graph& model, const Feeds& samples, const QuantizeOptions& options) {
  if (!(options.tolerance >= 0)) fail("the tolerance must not be negative, but it is {}", options.tolerance);
  if (model.outputs().empty()) fail("the graph has no outputs; freeze it with the outputs that you want");
  if (!model.variables().empty())
    fail("the graph has variables, whose values are in a session; quantise what freeze() gives");
  for (const Feed& sample : samples) {
    if (sample.tensor.graph() != model)
      fail("'{}' is not of the graph that is to be quantised; look it up there with tensor()",
           sample.tensor.name());
  }
  const Batches batches(samples, options.batch_size);
  Session session(model, {.threads = 1});
  const Graph frozen = freeze(session, tensors_in(model.outputs()));
  std::vector<Int8Layer> layers = quantization::find_layers(frozen);
  if (layers.empty()) {
    fail(
        "there is nothing to quantise: "
        "no product, convolution or embedding outside a loop has float32 weights");
  }
  calibrate(frozen, batches, layers);

  const Judge judge(frozen, batches);
  Movements movements = judge.movements(layers);
  size_t count = layers.size();
  if (Judge::furthest(movements) > options.tolerance) {
    count = count_bearable(judge, options.tolerance, layers);
    movements = judge.movements(std::span(layers).first(count));
  }
  if (count == 0)
    warn("every layer on its own moves an output further than the tolerance, so all stay in float32");
  Quantized result{with_int8_layers(frozen, std::span(layers).first(count)), {}, {}, std::move(movements)};
  for (size_t place = 0; place < layers.size(); ++place)
    (place < count ? result.int8_layers : result.float_layers).push_back(layers[place].node.name());
  return result;
}

}  // namespace gradweave
