#include "models.h"

namespace {

gw::Scores counted(const gw::Shape& row_shape, const gw::Loss& loss, const std::vector<gw::Metric>& metrics,
                   const gw::Dataset& data, int64_t batch_size = 2) {
  gw::Model model = through(row_shape, {});
  model.compile(gw::SGD(), loss, metrics);
  return model.evaluate(data, batch_size);
}

}  // namespace

TEST_CASE("metrics of counts are those of all rows, at any batch size") {
  namespace metric = gw::metric;
  const CapturedWarnings warnings;
  const gw::Scores scores =
      counted({1}, gw::loss::binary_cross_entropy(),
              {metric::precision(), metric::recall(), metric::f1(), metric::iou(), metric::iou({.label = 1}),
               metric::recall({.label = 0}), metric::auc()},
              pairs({-3, -2, -1, 1, 2, 3, -4}, {0, 1, 1, 0, 1, 1, 0}), GENERATE(1, 3, 7));
  CHECK(scores.at("precision") == 2.0 / 3);
  CHECK(scores.at("recall") == 0.5);
  CHECK(scores.at("f1") == 4.0 / 7);
  CHECK(scores.at("iou") == 0.4);
  CHECK(scores.at("iou_1") == 0.4);
  CHECK(scores.at("recall_0") == 2.0 / 3);
  CHECK(scores.at("auc") == 10.0 / 12);
  CHECK(warnings.messages.empty());
}

TEST_CASE("the area under the ROC curve tells rare positives apart, and needs both classes") {
  const auto area = [](const Reals& logits, const Reals& targets) {
    return counted({1}, gw::loss::binary_cross_entropy(), {gw::metric::auc()}, pairs(logits, targets))
        .at("auc");
  };
  CHECK(area({-12, -11, -10, -9}, {0, 0, 1, 1}) == 1);
  CHECK(area({1, 1, 1, 1}, {0, 0, 1, 1}) == 0.5);
  CHECK(std::isnan(area({1, 2}, {1, 1})));
}

TEST_CASE("an ignored label counts in no score, and a batch of nothing else changes no weight") {
  const int64_t ignored = GENERATE(-1, 255);
  const gw::Loss loss = gw::loss::sparse_categorical_cross_entropy({.ignored_label = ignored});
  const auto skip = static_cast<float>(ignored);
  const gw::Dataset data =
      rows_of({3, 2, 2}, {0, 1, 0, 1, 9, 0, 9, 0, 1, 0, 5, 0}, {1, 0, skip, skip, 0, skip});
  const gw::Scores scores =
      counted({2, 2}, loss, {gw::metric::accuracy(), gw::metric::iou()}, data, GENERATE(1, 2));
  CHECK(scores.at("loss") == Approx((2 * std::log1p(std::exp(-1)) + std::log1p(std::exp(1))) / 3));
  CHECK(scores.at("accuracy") == 2.0 / 3);
  CHECK(scores.at("iou") == 0.5);

  gw::Model model = through({2, 2}, {});
  model.compile(gw::SGD({.learning_rate = 1}), loss);
  model.fit(data.rows(1, 2), quietly);
  CHECK(weights_of(model) == Reals{1});

  const gw::Loss binary = gw::loss::binary_cross_entropy({.ignored_label = ignored, .class_weights = {1, 3}});
  const gw::Scores of_binary = counted({1}, binary, {gw::metric::accuracy()}, pairs({0, 0, 7}, {0, 1, skip}));
  CHECK(of_binary.at("loss") == Approx(2 * std::log(2)));
  CHECK(of_binary.at("accuracy") == 0.5);
}

TEST_CASE("a metric of one's own is finished from sums over all rows") {
  const gw::Metric root{.name = "rmse",
                        .build =
                            [](const gw::Output& guess, const gw::Output& truth) {
                              return gw::concat({gw::square(guess - truth), gw::ones_like(truth)}, -1);
                            },
                        .finish = [](std::span<const double> sums) { return std::sqrt(sums[0] / sums[1]); }};
  CHECK(counted({1}, gw::loss::mean_squared_error(), {root}, pairs({1, 1, 5}, {0, 0, 0})).at("rmse") == 3);
}

TEST_CASE("weights, labels and metrics that do not fit the model are named") {
  const auto problem = [](const gw::Loss& loss, const std::vector<gw::Metric>& metrics = {}) {
    return error_of([&] { through({3}, {}).compile(gw::SGD(), loss, metrics); });
  };
  const gw::Loss sparse = gw::loss::sparse_categorical_cross_entropy();
  CHECK_THAT(problem(gw::loss::sparse_categorical_cross_entropy({.class_weights = {1, 2}})),
             says("2 class weights, but the model has 3 classes"));
  CHECK_THAT(problem(gw::loss::binary_cross_entropy({.class_weights = {1, -2}})), says("from 0 up"));
  CHECK_THAT(problem(gw::loss::categorical_cross_entropy({.ignored_label = 0})), says("needs class numbers"));
  CHECK_THAT(problem(sparse, {gw::metric::recall({.label = 3})}), says("the classes are 0 to 2"));
  CHECK_THAT(problem(sparse, {gw::metric::recall({.threshold = 0.3})}), says("is for binary outputs"));
  CHECK_THAT(problem(gw::loss::binary_cross_entropy(), {gw::metric::top_k_accuracy()}),
             says("several classes"));
  const auto total = [](const gw::Output& guess, const gw::Output&) { return gw::reduce_sum(guess); };
  CHECK_THAT(problem({.build = total, .ignored_label = 0}), says("not one for the whole batch"));
  CHECK_THAT(error_of([] { gw::loss::binary_cross_entropy({.label_smoothing = 2}); }), says("from 0 to 1"));
}
