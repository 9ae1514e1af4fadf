#include <cfloat>
#include <cmath>
#include <random>
#include <thread>

#include "files.h"

namespace {

/// The values that `log` writes.
template <class Log>
std::vector<summary::Value> logged(const Log& log) {
  const TempFolder folder;
  summary::Writer writer(folder.path());
  log(writer);
  writer.flush();
  return values_in(writer.path());
}

summary::Histogram histogram_of(const gw::Tensor& values) {
  return std::get<summary::Histogram>(
      logged([&](auto& writer) { writer.histogram("h", values, 0); }).at(0).data);
}

/// TensorFlow's limits, as its documentation of the format gives them.
std::vector<double> bucket_limits() {
  std::vector<double> limits{0, DBL_MAX, -DBL_MAX};
  double limit = 1e-12;
  for (; limit < 1e20; limit *= 1.1) limits.insert(limits.end(), {limit, -limit});
  std::ranges::sort(limits);
  return limits;
}

}  // namespace

TEST_CASE("a writer logs numbers without a graph, and its last copy flushes") {
  const TempFolder folder;
  {
    summary::Writer copy = summary::Writer(folder / "a/b", {.flush_seconds = 1000});
    copy.scalar("loss", 0.5, 1);
    copy.scalar("loss", NAN, 2);
  }
  const auto runs = summary::read_runs(folder.path());
  REQUIRE(runs.size() == 1);
  CHECK(runs[0].name == "a/b");
  const auto& points = runs[0].series.at("loss").points;
  REQUIRE(points.size() == 2);
  CHECK(points[0].value == 0.5);
  CHECK(std::isnan(points[1].value));
}

TEST_CASE("events reach the file without a flush") {
  const TempFolder folder;
  summary::Writer writer(folder.path(), {.flush_seconds = 0.01});
  writer.scalar("x", 1, 1);
  for (int waits = 0; waits < 6000 && values_in(writer.path()).empty(); ++waits) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  CHECK(values_in(writer.path()).size() == 1);
}

TEST_CASE("threads share a writer and lose nothing") {
  const TempFolder folder;
  summary::Writer writer(folder.path(), {.flush_seconds = 0.001});
  constexpr int steps = 10'000;
  std::vector<std::thread> threads;
  for (const char* tag : {"a", "b", "c", "d"}) {
    threads.emplace_back([writer, tag]() mutable {
      for (int step = 0; step < steps; ++step) writer.scalar(tag, step, step);
    });
  }
  for (std::thread& thread : threads) thread.join();
  writer.flush();
  const auto runs = summary::read_runs(folder.path());
  REQUIRE(runs.at(0).series.size() == 4);
  for (const auto& [tag, series] : runs[0].series) CHECK(series.points.size() == steps);
}

TEST_CASE("each new event file sorts last, even after one from the future") {
  const TempFolder folder;
  folder.write("events.out.tfevents.9000000000.zebra", "");
  for (int count = 2; count < 6; ++count) {
    const summary::Writer writer(folder.path());
    CHECK(std::ssize(files_in(folder.path())) == count);
    CHECK(files_in(folder.path()).back() == writer.path().filename());
  }
}

TEST_CASE("a resumed run replaces the steps from its first on, and a plain second writer none") {
  const TempFolder folder;
  const auto log = [&](summary::WriterOptions options, const std::vector<int64_t>& steps) {
    summary::Writer writer(folder.path(), options);
    for (const int64_t step : steps) writer.scalar("x", 0, step);
  };
  log({}, {1, 2, 3, 4, 5});
  log({.first_step = 3}, {});
  CHECK(steps_of(folder.path(), "x") == std::vector<int64_t>{1, 2});
  log({}, {3, 4});
  CHECK(steps_of(folder.path(), "x") == std::vector<int64_t>{1, 2, 3, 4});
}

TEST_CASE("a histogram counts each value under the first limit above it") {
  const std::vector<double> limits = bucket_limits();
  REQUIRE(limits.size() == 1551);
  std::vector<double> values{-0.0, DBL_MIN, -DBL_MIN, -DBL_TRUE_MIN, 1e300, -1e300};
  for (const double limit : std::span(limits).first(1550)) {
    values.insert(values.end(), {limit, std::nextafter(limit, DBL_MAX), std::nextafter(limit, -DBL_MAX)});
  }
  std::mt19937 random(1);
  for (int draw = 0; draw < 5000; ++draw)
    values.push_back(std::exp(std::normal_distribution(0., 20.)(random)));

  std::map<double, double> expected;
  for (const double value : values) ++expected[*std::ranges::upper_bound(limits, value)];
  const summary::Histogram histogram = histogram_of(gw::Tensor::of({values.size()}, values));
  std::map<double, double> counted;
  for (size_t bucket = 0; bucket < histogram.limits.size(); ++bucket) {
    counted[histogram.limits[bucket]] = histogram.counts[bucket];
  }
  CHECK(counted == expected);
}

TEST_CASE("a histogram leaves out NaN and Inf, with one warning for a tag") {
  const CapturedWarnings warnings;
  const auto values = logged([](summary::Writer& writer) {
    for (int step = 0; step < 3; ++step) writer.histogram("w", vector_of({1, NAN, INFINITY, 2}), step);
  });
  const auto& histogram = std::get<summary::Histogram>(values.at(2).data);
  CHECK(histogram.count == 2);
  CHECK(histogram.min == 1);
  CHECK(histogram.max == 2);
  CHECK(histogram.sum == 3);
  CHECK(histogram.sum_squares == 5);
  CHECK(histogram.counts == std::vector<double>{1, 0, 1});
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("'w': 2 of 4 values"));

  CHECK(histogram_of(vector_of({NAN, NAN})).counts.empty());
  CHECK(histogram_of(vector_of({})).counts.empty());
  CHECK(histogram_of(gw::Tensor::of<int32_t>({3}, {7, 7, 7})).counts == std::vector<double>{3});
  CHECK(histogram_of(gw::Tensor::scalar(DBL_MAX)).limits == std::vector<double>{DBL_MAX});
}

TEST_CASE("a PR curve counts from each threshold up") {
  const auto values = logged([](summary::Writer& writer) {
    writer.pr_curve("pr", vector_of({0.1F, 0.6F, 0.7F, 1}), vector_of({1, 0, 1, 1}), 0, {.thresholds = 3});
  });
  CHECK(values.at(0).plugin == "pr_curves");
  CHECK(std::get<gw::Tensor>(values[0].data).to_vector<float>() ==
        Floats{3, 2, 1, 1, 1, 0, 0, 0, 1, 0, 1, 2, 0.75F, 2.F / 3, 1, 1, 2.F / 3, 1.F / 3});
}

TEST_CASE("tags and text stay text") {
  const auto values = logged([](summary::Writer& writer) {
    writer.scalar("größe: \"a b\"\n", 1, 0);
    writer.scalar("caf\xE9", 1, 0);
    writer.text("note", "*a*\n```\n<b>", 0);
  });
  CHECK(values.at(0).tag == "größe: \"a b\"\n");
  CHECK(values.at(1).tag == "caf\uFFFD");
  CHECK(std::get<gw::Tensor>(values.at(2).data).item<std::string>() == "````\n*a*\n```\n<b>\n````");
}

TEST_CASE("a writer takes a mask for an image") {
  const TempFolder folder;
  summary::Writer writer(folder.path());
  writer.image("mask", gw::Tensor(gw::DType::boolean, {2, 2}), 0);
  writer.flush();
  CHECK(values_in(writer.path()).size() == 1);
}

TEST_CASE("a writer refuses bad input, and goes on working") {
  const TempFolder folder;
  CHECK_THAT(error_of([&] { summary::Writer(folder.write("file", "") / "run"); }), says("file/run"));
  CHECK_THAT(error_of([&] { summary::Writer(folder.path(), {.flush_seconds = 0}); }), says("flush_seconds"));

  summary::Writer writer(folder.path());
  CHECK_THAT(error_of([&] { writer.add(gw::Tensor::scalar(1.F), 0); }), says("not float32 []"));
  CHECK_THAT(error_of([&] { writer.add(gw::Tensor::scalar("some words"), 0); }), says("is not one"));
  CHECK_THAT(error_of([&] { writer.scalar("", 1, 0); }), says("needs a tag"));
  CHECK_THAT(error_of([&] {
               writer.image("i", gw::Tensor(gw::DType::uint8, {1, 2, 2, 2}), 0);
             }),
             says("[1, 2, 2, 2]"));
  CHECK_THAT(error_of([&] { writer.pr_curve("p", vector_of({1.5F}), vector_of({1}), 0); }),
             says("score 0 is 1.5"));
  CHECK_THAT(error_of([&] {
               writer.pr_curve("p", vector_of({1}), vector_of({1, 0}), 0);
             }),
             says("labels are [2]"));
  writer.scalar("fine", 1, 0);
  writer.flush();
  CHECK(values_in(writer.path()).size() == 1);
}
