#include <cmath>

#include "files.h"

namespace {

std::vector<summary::Value> run_and_log(const gw::Output& merged, const gw::Feeds& feeds = {}) {
  const TempFolder folder;
  summary::Writer writer(folder.path());
  writer.add(gw::Session(merged.graph()).run(feeds, merged), 0);
  writer.flush();
  return values_in(writer.path());
}

Names tags_of(const gw::Output& merged, const gw::Feeds& feeds = {}) {
  Names tags;
  for (const summary::Value& value : run_and_log(merged, feeds)) tags.push_back(value.tag);
  return tags;
}

}  // namespace

TEST_CASE("summary ops log what the run computes") {
  const gw::Graph g;
  const auto x = gw::placeholder(g, "x", {gw::any, 2, 3, 1});
  summary::scalar("mean", gw::reduce_mean(x));
  summary::scalar("wrapped", gw::constant(g, gw::Tensor::of<int64_t>({1, 1}, {7})));
  summary::scalar("flag", gw::constant(g, gw::Tensor::scalar(true)));
  summary::histogram("values", x);
  summary::image("input", x, {.max_images = 2});
  const auto values =
      run_and_log(summary::merge_all(g), {{x, gw::Tensor::of<float>({1, 2, 3, 1}, {0, 1, 2, 3, 4, 5})}});

  REQUIRE(values.size() == 5);
  CHECK(std::get<gw::Tensor>(values[0].data).item<float>() == 2.5F);
  CHECK(std::get<gw::Tensor>(values[1].data).item<float>() == 7);
  CHECK(std::get<gw::Tensor>(values[2].data).item<float>() == 1);
  CHECK(std::get<summary::Histogram>(values[3].data).sum == 15);
  CHECK(values[4].tag == "input/image/0");
  CHECK(std::get<summary::Image>(values[4].data).width == 3);
}

TEST_CASE("a tag is the name as written, unless another summary has it") {
  const gw::Graph g;
  const auto one = gw::constant(g, gw::Tensor::scalar(1.F));
  {
    const auto scope = g.scope("L");
    const auto stddev = g.scoped("stddev", [&] { return gw::identity(one); });
    CHECK(summary::scalar("stddev", stddev).node().name() == "L/stddev_1");
    summary::scalar("stddev", one);
  }
  CHECK(summary::scalar("a b:0", one).node().name() == "a_b_0");
  for (const char* name : {"a_b_0", "损失", "精度", "_hidden/", "L/stddev"}) summary::scalar(name, one);
  CHECK(tags_of(summary::merge_all(g)) ==
        Names{"L/stddev", "L/stddev_1", "a b:0", "a_b_0", "损失", "精度", "_hidden/", "L/stddev_2"});
}

TEST_CASE("merged summaries name the placeholder that they lack, and can be merged by scope") {
  const gw::Graph g;
  const auto x = gw::placeholder(g, "x", {});
  const auto labels = gw::placeholder(g, "labels", {});
  g.scoped("train", [&] { summary::scalar("x", x); });
  g.scoped("trainer", [&] { summary::scalar("accuracy", labels); });
  const std::string error = error_of([&] { tags_of(summary::merge_all(g), {{x, 1}}); });
  CHECK_THAT(error, says("'labels'") && says("trainer/accuracy"));
  CHECK(tags_of(summary::merge_all(g, "train"), {{x, 1}}) == Names{"train/x"});
  CHECK_THAT(error_of([&] { summary::merge_all(g, "test"); }),
             says("no summaries to merge in the scope 'test'"));
}

TEST_CASE("a histogram op warns once of NaN, and the runs go on") {
  const gw::Graph g;
  const auto x = gw::placeholder(g, "x", {gw::any});
  const auto histogram = summary::histogram("x", x);
  const CapturedWarnings warnings;
  gw::Session session(g);
  for (int step = 0; step < 3; ++step) session.run({{x, vector_of({1, NAN, INFINITY, 2})}}, histogram);
  CHECK(warnings.messages.size() == 1);
}

TEST_CASE("a summary of the wrong thing is refused as it is built, and does not use up its tag") {
  const gw::Graph g;
  const auto vector = gw::placeholder(g, "vector", {3});
  CHECK_THAT(error_of([&] { summary::scalar("s", vector); }), says("ScalarSummary 's'") && says("[3]"));
  CHECK_THAT(error_of([&] { summary::image("s", vector); }), says("[batch, height, width"));
  CHECK_THAT(error_of([&] { summary::histogram("s", gw::constant(g, gw::Tensor::scalar("a"))); }),
             says("not strings"));
  CHECK(tags_of(summary::histogram("s", vector), {{vector, vector_of({1, 2, 3})}}) == Names{"s"});
}
