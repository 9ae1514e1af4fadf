#include "models.h"

namespace {

using gw::Output;

gw::Scores scores_of(gw::Model model, const gw::Loss& loss, const gw::Dataset& data) {
  model.compile(gw::SGD(), loss, {gw::metric::accuracy()});
  return model.evaluate(data);
}

}  // namespace

TEST_CASE("a sigmoid is not applied twice, whatever follows it") {
  const std::vector<gw::Activation> ends{
      [](const Output& x) { return gw::Flatten()(gw::sigmoid(x)); },
      [](const Output& x) { return gw::squeeze(gw::sigmoid(x), 1); },
      [](const Output& x) {
        return gw::transpose(gw::transpose(gw::sigmoid(x), {1, 0}), {1, 0});
      },
      [](const Output& x) {
        return gw::reduce_max(gw::sigmoid(gw::concat({x, x - 5}, 1)), 1);
      },
      [](const Output& x) { return (gw::sigmoid(x) + gw::sigmoid(x)) / 2; },
      [](const Output& x) {
        return gw::reduce_mean(gw::Resizing({3, 2})(gw::reshape(gw::sigmoid(x), {-1, 1, 1, 1})), {1, 2});
      },
      [](const Output& x) { return 1 - gw::sigmoid(-x); },
      [](const Output& x) { return 1 / (1 + gw::exp(-x)); },
      [](const Output& x) { return 0.5 * gw::tanh(x / 2) + 0.5; },
      [](const Output& x) {
        return gw::strided_slice(gw::softmax(gw::concat({x, 0 * x}, 1)), {{}, {.end = 1}});
      }};
  const CapturedWarnings warnings;
  for (const gw::Activation& end : ends) {
    CAPTURE(&end - ends.data());
    const gw::Scores scores =
        scores_of(through({1}, end), gw::loss::binary_cross_entropy(), pairs({-10, 10}, {0, 1}));
    CHECK(scores.at("loss") == Approx(4.54e-5).epsilon(0.01));
    CHECK(scores.at("accuracy") == 1);
  }
  CHECK(scores_of(through({1}, ends[0]), gw::loss::binary_cross_entropy(), pairs({200}, {0})).at("loss") ==
        200);
  CHECK(warnings.messages.empty());
}

TEST_CASE("a softmax is not applied twice, whatever follows it") {
  const gw::Dataset data = rows_of({1, 2, 2}, {0, 2, 0, -1}, {1});
  const double first = 1 / (1 + std::exp(-2)), second = 1 / (1 + std::exp(1));
  const auto loss_after = [&](const gw::Activation& end) {
    const auto network = [&](const Output& x) { return end(gw::softmax(x)); };
    return scores_of(through({2, 2}, network), gw::loss::sparse_categorical_cross_entropy(), data).at("loss");
  };
  CHECK(loss_after([](const Output& p) {
          return gw::reshape(gw::unstack(p, 1)[1], {-1, 2});
        }) == Approx(-std::log(second)));
  CHECK(loss_after([](const Output& p) { return gw::reduce_mean(p, 1); }) ==
        Approx(-std::log((first + second) / 2)));
  CHECK(loss_after([](const Output& p) { return gw::Flatten()(gw::avg_pool(gw::expand_dims(p, 1))); }) ==
        Approx(-std::log((first + second) / 2)));
}

TEST_CASE("from_logits settles what the graph leaves open, and doubt is told once") {
  const CapturedWarnings warnings;
  const gw::Dataset data = pairs({0.25, 0.75}, {0, 1});
  CHECK(
      scores_of(through({1}, {}), gw::loss::binary_cross_entropy({.from_logits = false}), data).at("loss") ==
      Approx(-std::log(0.75)));
  CHECK(scores_of(through({1}, {}), gw::loss::binary_cross_entropy({.from_logits = false}), data)
            .at("accuracy") == 1);
  CHECK(scores_of(through({1}, {}), gw::loss::mean_squared_error(), data).at("accuracy") == 1);
  CHECK(scores_of(through({1}, {}), gw::loss::binary_cross_entropy(), data).at("accuracy") == 0.5);
  const auto silu = [](const Output& x) { return x * gw::sigmoid(x); };
  const auto twice = [](const Output& x) { return 2 * gw::sigmoid(x); };
  scores_of(through({1}, silu), gw::loss::binary_cross_entropy(), data);
  scores_of(through({1}, twice), gw::loss::binary_cross_entropy({.from_logits = true}), data);
  CHECK(warnings.messages.empty());

  scores_of(through({1}, twice), gw::loss::binary_cross_entropy(), data);
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("'from_logits'"));
  gw::Sequential({1}, {gw::Dense(2), gw::softmax, gw::Dropout(0.5)})
      .compile(gw::SGD(), gw::loss::categorical_cross_entropy());
  CHECK(warnings.messages.size() == 2);
}

TEST_CASE("with the binary loss, accuracy counts each of several labels") {
  CHECK(scores_of(through({2}, {}), gw::loss::binary_cross_entropy(), rows_of({1, 2}, {3, 2}, {1, 0}))
            .at("accuracy") == 0.5);
}

TEST_CASE("categorical targets that do not sum to 1 weigh their row") {
  const auto weight_after = [](const Reals& targets) {
    gw::Model model = through({2}, {});
    model.compile(gw::SGD({.learning_rate = 1}), gw::loss::categorical_cross_entropy());
    model.fit(rows_of({1, 2}, {0, 1}, targets), quietly);
    return weights_of(model)[0] - 1;
  };
  CHECK(weight_after({0, 0}) == 0);
  CHECK(weight_after({0, 3}) == Approx(3 * weight_after({0, 1})));
}

TEST_CASE("a metric that changes with the batch size is a warning, and a mean is not") {
  const auto warnings_for = [](const gw::Measure& measure) {
    const CapturedWarnings warnings;
    line(0).compile(gw::SGD(), gw::loss::mean_squared_error(), {{"own", measure}});
    return warnings.messages.size();
  };
  using In = const Output&;
  CHECK(warnings_for([](In p, In t) { return gw::reduce_sum(p * t) / gw::reduce_sum(p); }) == 1);
  CHECK(warnings_for([](In p, In t) { return gw::sqrt(gw::mean_squared_error(p, t)); }) == 1);
  CHECK(warnings_for([](In p, In t) { return gw::reduce_max(p - t, 0); }) == 1);
  CHECK(warnings_for([](In p, In t) { return gw::reduce_sum(p - t); }) == 1);
  CHECK(warnings_for([](In p, In t) { return (p - t) / gw::reduce_mean(t); }) == 1);
  CHECK(warnings_for([](In p, In t) { return 1 - 100 * gw::mean_squared_error(p, t); }) == 0);
  CHECK(warnings_for([](In p, In t) { return gw::reduce_sum(p - t) / gw::cast(gw::dim(t, 0), p.dtype()); }) ==
        0);
  CHECK(warnings_for([](In p, In t) { return gw::sqrt(gw::reduce_sum(p * t, -1)); }) == 0);
}
