// gradweave's side of test_random_graphs.py.
//
//   recipe_driver FOLDER SEED...
//
// Reads SEED.txt and SEED.tf.pb, writes SEED.ours.pb, and prints a line for each way of running the recipe:
// `SEED WAY results JSON` or `SEED WAY error MESSAGE`.
#include <cmath>
#include <fstream>
#include <iostream>
#include <sstream>
#include <utility>

#include "recipe_ops.h"

namespace {

using gw::DType;
using gw::Output;
using gw::Tensor;

struct Step {
  std::string op;
  std::vector<int64_t> operands;
  std::vector<int64_t> parameters;
  Tensor value;
};

struct Recipe {
  int order = 1;
  std::string optimizer;
  int loss = 0;
  std::vector<int64_t> outputs;
  std::vector<Step> steps;

  bool trains() const { return optimizer != "none"; }
};

template <class T>
std::vector<T> read_list(std::istream& file) {
  size_t count = 0;
  file >> count;
  std::vector<T> entries(count);
  for (T& entry : entries) file >> entry;
  return entries;
}

Recipe read_recipe(const std::string& path) {
  const std::map<std::string, DType> dtypes{{"float32", DType::float32},
                                            {"float64", DType::float64},
                                            {"int32", DType::int32},
                                            {"int64", DType::int64}};
  std::ifstream file(path);
  Recipe recipe;
  file >> recipe.order >> recipe.optimizer >> recipe.loss;
  recipe.outputs = read_list<int64_t>(file);
  for (std::string op; file >> op;) {
    Step& step = recipe.steps.emplace_back(Step{op, read_list<int64_t>(file), read_list<int64_t>(file)});
    if (std::string dtype; op == "input" && file >> dtype) {
      const gw::Shape shape(read_list<int64_t>(file));
      step.value = Tensor::of(shape, read_list<double>(file)).cast(dtypes.at(dtype));
    }
  }
  return recipe;
}

gw::Node minimize(const std::string& optimizer, const Output& loss) {
  constexpr double rate = 1.0 / 128;
  if (optimizer == "sgd") return gw::SGD({rate}).minimize(loss);
  if (optimizer == "momentum") return gw::SGD({rate, 0.75}).minimize(loss);
  if (optimizer == "adagrad") return gw::Adagrad({rate, 0.125}).minimize(loss);
  if (optimizer == "rmsprop") return gw::RMSProp({rate, 0.75, 0, 0.125}).minimize(loss);
  return gw::Adam({rate, 0.75, 0.875, 0.125}).minimize(loss);
}

std::vector<Output> gradients_or_zeros(const Output& y, const std::vector<Output>& xs) {
  std::vector<Output> found = gw::gradients(y, xs);
  for (size_t index = 0; index < xs.size(); ++index) {
    if (!found[index]) found[index] = gw::zeros_like(xs[index]);
  }
  return found;
}

void name_all(const std::vector<Output>& tensors, const std::string& prefix) {
  for (size_t index = 0; index < tensors.size(); ++index)
    gw::identity(tensors[index], prefix + std::to_string(index));
}

/// The counterpart of `build_graph` in the test.
gw::Graph build(const Recipe& recipe) {
  gw::Graph graph;
  std::vector<Output> values;
  std::vector<Output> reals;
  const auto pick = [&](const std::vector<int64_t>& numbers) {
    std::vector<Output> picked;
    for (const int64_t number : numbers) picked.push_back(values.at(number));
    return picked;
  };
  for (const Step& step : recipe.steps) {
    if (step.op != "input") {
      std::ranges::copy(build_step(step.op, pick(step.operands), step.parameters),
                        std::back_inserter(values));
      continue;
    }
    const std::string name = "x" + std::to_string(values.size());
    const DType dtype = step.value.dtype();
    if (recipe.trains() && is_floating(dtype)) {
      reals.push_back(gw::variable(graph, name, step.value.shape(), gw::init::values(step.value), {dtype}));
      // Without the copy, TensorFlow might update a variable before another's gradient has read it.
      values.push_back(reals.back() * 1);
    } else {
      values.push_back(gw::placeholder(graph, name, gw::Shape(step.parameters), dtype));
      if (is_floating(dtype)) reals.push_back(values.back());
    }
  }

  Output loss = values.at(recipe.loss);
  std::vector<Output> outputs = pick(recipe.outputs);
  if (recipe.order == 2) loss = build_step("loss", gradients_or_zeros(loss, reals), {})[0];
  if (recipe.trains()) {
    loss = loss + build_step("loss", {gw::square(reals[0])}, {})[0];
    gw::group({minimize(recipe.optimizer, gw::identity(loss, "objective"))}, "train");
    std::vector<gw::Node> initializers;
    for (const gw::Variable& variable : graph.variables()) initializers.push_back(variable.initializer());
    gw::group(initializers, "init");
    outputs.insert(outputs.end(), reals.begin(), reals.end());
  } else {
    name_all(gradients_or_zeros(gw::identity(loss, "objective"), reals), "grad");
  }
  name_all(outputs, "out");
  return graph;
}

gw::Feeds feeds_of(const gw::Graph& graph, const Recipe& recipe) {
  std::vector<gw::Node> placeholders = graph.nodes();
  std::erase_if(placeholders, [](const gw::Node& node) { return node.type() != "Placeholder"; });
  std::ranges::sort(placeholders, {}, [](const gw::Node& node) { return std::stoi(node.name().substr(1)); });
  gw::Feeds feeds;
  for (const Step& step : recipe.steps) {
    if (!step.value || (recipe.trains() && is_floating(step.value.dtype()))) continue;
    feeds.emplace_back(placeholders.at(feeds.size()).output(), step.value);
  }
  return feeds;
}

std::string to_json(const Tensor& tensor) {
  std::ostringstream text;
  text.precision(17);
  text << "[\"" << to_string(tensor.dtype()) << "\", " << tensor.shape() << ", [";
  const char* separator = "";
  for (const double value : tensor.to_vector<double>()) {
    text << std::exchange(separator, ",");
    std::isfinite(value) ? text << value : text << "NaN";
  }
  return text.str() + "]]";
}

/// Runs the graph, with the gradients that are named `<gradient_prefix>N`.
std::string run(const gw::Graph& graph, const Recipe& recipe, const std::string& gradient_prefix = "grad") {
  const gw::Feeds feeds = feeds_of(graph, recipe);
  gw::Session session(graph, {.threads = 1});
  if (recipe.trains()) {
    for (const char* target : {"init", "train", "train"}) session.run(feeds, graph.node(target));
  }
  std::vector<std::string> labels;
  std::vector<Output> fetches;
  for (const std::string& prefix : {std::string("out"), gradient_prefix}) {
    for (int index = 0; graph.contains(prefix + std::to_string(index)); ++index) {
      labels.push_back((prefix == "out" ? "out" : "grad") + std::to_string(index));
      fetches.push_back(graph.tensor(prefix + std::to_string(index)));
    }
  }
  std::string json;
  for (size_t index = 0; const Tensor& result : session.run(feeds, fetches)) {
    json += (json.empty() ? "\"" : ", \"") + labels[index++] + "\": " + to_json(result);
  }
  return "{" + json + "}";
}

std::string run_derived(const gw::Graph& graph, const Recipe& recipe) {
  std::vector<Output> reals;
  for (const gw::Feed& feed : feeds_of(graph, recipe)) {
    if (is_floating(feed.tensor.dtype())) reals.push_back(feed.tensor);
  }
  name_all(gradients_or_zeros(graph.tensor("loss"), reals), "derived");
  return run(graph, recipe, "derived");
}

/// Builds on a graph that has gradients and perhaps an optimizer already, and runs what it has added.
std::string run_extended(const gw::Graph& graph, const Recipe& recipe) {
  const Output loss = 3 * graph.tensor("objective");
  const gw::Feeds feeds = feeds_of(graph, recipe);
  gw::Session session(graph, {.threads = 1});
  std::vector<Output> results;
  if (recipe.trains()) {
    const gw::Node train = minimize(recipe.optimizer, loss);
    for (const gw::Node& target : {graph.node("init"), graph.node("train"), train, train})
      session.run(feeds, target);
    for (const gw::Variable& variable : graph.variables()) results.push_back(variable);
  } else {
    for (const gw::Feed& feed : feeds) {
      if (is_floating(feed.tensor.dtype())) results.push_back(feed.tensor);
    }
    results = gradients_or_zeros(loss, results);
  }
  std::string json;
  for (const Tensor& result : session.run(feeds, results)) json += to_json(result);
  return json;
}

/// The results of the graph that has been through a file, if it can be built on just as the original.
std::string run_reimported(const std::string& path, const Recipe& recipe) {
  const gw::Graph graph = gw::import_graph(path);
  // A third derivative may not exist, and a loop comes back with other nodes.
  const bool has_loop = std::ranges::count(graph.nodes(), "Loop", &gw::Node::type) > 0;
  if (recipe.order == 1 && !has_loop && run_extended(graph, recipe) != run_extended(build(recipe), recipe))
    throw gw::Error("new gradients or steps differ from those on the original");
  return run(graph, recipe);
}

void report(const std::string& label, const std::function<std::string()>& way) {
  std::string line;
  try {
    line = " results " + way();
  } catch (const gw::Error& error) {
    line = std::string(" error ") + error.what();
    std::ranges::replace(line, '\n', ' ');
  }
  std::cout << label << line << std::endl;
}

}  // namespace

int main(int argc, char** argv) {
  for (int argument = 2; argument < argc; ++argument) {
    const std::string seed = argv[argument];
    const std::string stem = std::string(argv[1]) + '/' + seed;
    const Recipe recipe = read_recipe(stem + ".txt");
    report(seed + " built", [&] {
      const gw::Graph graph = build(recipe);
      gw::export_graph(graph, stem + ".ours.pb");
      return run(graph, recipe);
    });
    report(seed + " reimported", [&] { return run_reimported(stem + ".ours.pb", recipe); });
    report(seed + " imported", [&] { return run(gw::import_graph(stem + ".tf.pb"), recipe); });
    if (!recipe.trains())
      report(seed + " derived", [&] { return run_derived(gw::import_graph(stem + ".tf.pb"), recipe); });
  }
}
