// Trains y = x * kernel + bias from zero in some way, on arrays from tests/interop/test_keras_fit.py, which
// does the same in Keras. Prints each epoch's scores and then those of `evaluate`, and writes the weights.
//
//   objectives_driver CASE IN.npz OUT_FOLDER
#include <fmt/core.h>
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

namespace {

struct Case {
  std::vector<gw::Objective> objectives;
  gw::MinimizeOptions options = {};
  gw::Penalty penalty = {};
  double activity = 0;
  bool has_plateau = false;
};

std::map<std::string, Case> make_cases() {
  namespace loss = gw::loss;
  namespace metric = gw::metric;
  const gw::Objective classes{"kind", loss::sparse_categorical_cross_entropy(), {metric::accuracy()}};
  return {
      {"outputs", {{classes, {"size", loss::huber(), {metric::mean_absolute_error()}, 0.25}}}},
      {"class_weights",
       {{{"kind", loss::sparse_categorical_cross_entropy({.class_weights = {3, 1, 0.5, 2}})}}}},
      {"row_weights",
       {{{"size", loss::mean_squared_error(), {metric::mean_absolute_error()}, 1, "weight"},
         {"flag", loss::binary_cross_entropy(), {metric::accuracy(), metric::precision()}, 1, "weight"}}}},
      {"ignored",
       {{{"kind", loss::sparse_categorical_cross_entropy({.ignored_label = 3}), {metric::iou()}}}}},
      {"smoothing",
       {{{"kind", loss::sparse_categorical_cross_entropy({.label_smoothing = 0.2})},
         {"flag", loss::binary_cross_entropy({.label_smoothing = 0.3})}}}},
      {"one_hot_smoothing", {{{"kind", loss::categorical_cross_entropy({.label_smoothing = 0.2})}}}},
      {"added_losses", {.objectives = {classes}, .penalty = {.l1 = 0.01, .l2 = 0.1}, .activity = 0.3}},
      {"accumulate", {{classes}, {.clip_norm = 0.3, .accumulate = 2}}},
      {"average", {{classes}, {.average_weights = 0.8}}},
      {"plateau", {.objectives = {classes}, .has_plateau = true}},
      {"metrics",
       {{{"kind",
          classes.loss,
          {metric::f1(), metric::iou(), metric::top_k_accuracy(2), metric::auc(), metric::auc(2),
           metric::precision(), metric::recall({.label = 1})}},
         {"flag",
          loss::binary_cross_entropy(),
          {metric::auc(), metric::precision(), metric::recall({.threshold = 0.6}), metric::f1(),
           metric::iou()}}}}}};
}

void print(const gw::Scores& scores) {
  for (const auto& [name, value] : scores) fmt::print("{}={} ", name, value);
  fmt::print("\n");
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 4) return 2;
  const Case chosen = make_cases().at(arguments[1]);
  std::vector<gw::Column> columns;
  for (const auto& [name, values] : gw::read_npz(arguments[2])) columns.push_back({name, values});
  const gw::Dataset data(columns);

  const gw::Dense dense = gw::penalized(gw::Dense(6, {.initializer = gw::init::zeros()}), chosen.penalty);
  gw::Model model = gw::Model::with_outputs(
      {gw::placeholder(gw::Graph(), "x", {gw::any, 5})},
      [&](const std::vector<gw::Output>& in) -> std::vector<gw::NamedTensor> {
        const gw::Output all = dense(in[0]);
        if (chosen.activity > 0) gw::add_loss(chosen.activity * gw::square(all));
        const std::vector<gw::Output> parts = gw::split_sizes(all, {4, 1, 1}, 1);
        return {{"kind", gw::softmax(parts[0])}, {"size", parts[1]}, {"flag", gw::sigmoid(parts[2])}};
      });
  const gw::PlateauOptions plateau{
      .rate = 0.5, .factor = 0.5, .patience = 2, .min_rate = 0.1, .min_delta = 0.05};
  const gw::Operand rate = chosen.has_plateau ? gw::Operand(gw::plateau_decay(model.graph(), plateau)) : 0.5;
  model.compile_outputs(gw::SGD({.learning_rate = rate}), chosen.objectives, chosen.options);
  const gw::FitOptions options{
      .epochs = chosen.has_plateau ? 12 : 2, .batch_size = 50, .shuffle = false, .verbose = false};
  for (const gw::Scores& scores : model.fit(data, options).epochs) print(scores);
  print(model.evaluate(data, 7));
  for (const std::string name : {"kernel", "bias"})
    gw::write_npy(std::filesystem::path(arguments[3]) / (name + ".npy"),
                  model.session().value(dense.variable(name)));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
