#include "models.h"

TEST_CASE("columns go to the inputs of their names, and else by place") {
  const gw::Graph g;
  gw::Model model = gw::Model::from_inputs(
      {gw::placeholder(g, "a", {gw::any, 1}), gw::placeholder(g, "in/b", {gw::any, 1})},
      [](const std::vector<gw::Output>& in) {
        return gw::Dense(1, {.initializer = gw::init::ones()})(in[0] - in[1]);
      });
  model.compile(gw::SGD({.learning_rate = 0}), gw::loss::mean_absolute_error());
  const auto one = [](float value) { return gw::Tensor::of<float>({1}, {value}); };
  const gw::Dataset all{{"a", one(5)}, {"b", one(2)}, {"y", one(3)}, {"c", one(1)}};
  const CapturedWarnings warnings;
  for (const std::vector<std::string>& order :
       {std::vector<std::string>{"b", "a", "y"}, {"y", "b", "a"}, {"a", "y", "b"}}) {
    CHECK(model.predict(all.select(order)).item<float>() == 3);
    CHECK(model.evaluate(all.select(order)).at("loss") == 0);
    CHECK(model.fit(all.select(order), quietly).epochs[0].at("loss") == 0);
  }
  CHECK(model.predict(all.select({"b", "a"})).item<float>() == 3);
  CHECK(model.predict(all.select({"a", "c"})).item<float>() == 4);
  CHECK(warnings.messages.empty());
  for (int call = 0; call < 2; ++call) CHECK(model.predict(all.select({"b", "c"})).item<float>() == 1);
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("'b' is fed to the input 'a'"));
}

TEST_CASE("a bad row is named by its place in the data set, and not in a shuffled batch") {
  const auto with_row_37 = [](float x, float y) {
    Reals xs(50, 1), ys(50, 1);
    xs[37] = x;
    ys[37] = y;
    return pairs(xs, ys);
  };
  const auto problem = [](gw::Model model, const gw::Loss& loss, const gw::Dataset& data) {
    model.compile(gw::SGD(), loss);
    const gw::Dataset clean = data.rows(0, 5);
    CHECK_THAT(error_of([&] { model.evaluate(data, 8); }), says("row 37 "));
    CHECK_THAT(error_of([&] { model.fit(clean, {.validation = data, .verbose = false}); }),
               says("validation: row 37 "));
    std::string message =
        error_of([&] { model.fit(data, {.batch_size = 8, .prefetch = 1, .verbose = false}); });
    CHECK_THAT(message, says("row 37 "));
    return message;
  };
  const gw::Loss binary = gw::loss::binary_cross_entropy(),
                 sparse = gw::loss::sparse_categorical_cross_entropy();
  const auto two_classes = [] { return gw::Sequential({1}, {gw::Dense(2)}); };
  CHECK_THAT(problem(line(0), binary, with_row_37(1, 2)),
             says("it holds 2, but the loss takes targets from 0 to 1"));
  CHECK_THAT(problem(line(0), binary, with_row_37(1, -1)), says("it holds -1"));
  CHECK_THAT(problem(line(0), binary, with_row_37(NAN, 1)), says("holds nan in column 'x'"));
  CHECK_THAT(problem(two_classes(), sparse, with_row_37(1, 7)), says("is 7"));
  CHECK_THAT(problem(two_classes(), sparse, with_row_37(1, 0.5)), says("it holds 0.5"));
  CHECK_THAT(problem(two_classes(), gw::loss::categorical_cross_entropy(), with_row_37(1, 2).one_hot("y", 2)),
             says("2"));
  const gw::Sequential words({1}, {gw::Embedding(3, 1), gw::Flatten()}, {.input_dtype = gw::DType::int32});
  CHECK_THAT(problem(words, binary, with_row_37(9, 1)), says("is 9"));
  CHECK_THAT(error_of([&] { words.predict(with_row_37(9, 1), 8); }), says("row 37 "));
}
