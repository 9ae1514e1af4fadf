#include <gradweave/gradweave.h>
#include <gradweave/ops/table.h>

#include "heap.h"
#include "testing.h"

namespace {

constexpr int64_t megabyte = 1'000'000;

gw::Tensor zeros(const gw::Shape& shape) { return {gw::DType::float32, shape}; }

}  // namespace

TEST_CASE("all batch sizes share one derived copy of the weights") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 1000});
  const gw::Output y = gw::matmul(x, gw::transpose(2 * gw::constant(g, zeros({5000, 1000})), {1, 0}));
  const int64_t before = heap_bytes(false);
  gw::Session session(g);
  gw::Profile profile;
  for (int64_t rows = 1; rows <= 64; ++rows)
    session.run({{x, zeros({rows, 1000})}}, y, gw::RunOptions{&profile});
  CHECK(heap_bytes(false) - before < 28 * megabyte);
  CHECK(profile.memory().weight_bytes / megabyte == 20);
  CHECK(profile.memory().derived_bytes / megabyte == 20);
}

TEST_CASE("a constant that is only used packed is kept only so, and is still there for whoever asks") {
  const bool convolves = GENERATE(false, true);
  const gw::Graph g;
  const gw::Shape shape = convolves ? gw::Shape{1001, 1250, 2, 2} : gw::Shape{5000, 1001};
  const gw::Tensor values = gw::Session(g).run(gw::random_normal(g, shape));
  const gw::Output x = gw::placeholder(g, "x", convolves ? gw::Shape{1, 3, 3, 1250} : gw::Shape{3, 1001});
  const gw::Output weights = gw::constant(g, values);
  const gw::Output y = convolves ? gw::conv2d(x, gw::transpose(weights, {2, 3, 1, 0}))
                                 : gw::matmul(x, gw::transpose(weights, {1, 0}));
  const gw::Feeds feeds{{x, gw::Tensor::of(x.shape(), std::vector<float>(x.shape().size(), 1))}};
  const int64_t before = heap_bytes(false);
  std::vector<float> first;
  {
    gw::Session session(g);
    first = session.run(feeds, y).to_vector<float>();
    // The arena, and not another 20 MB.
    CHECK(heap_bytes(false) - before < 6 * megabyte);
  }
  CHECK(gw::Session(g).run(feeds, y).to_vector<float>() == first);
  CHECK(heap_bytes(false) - before < 2 * megabyte);
  const bool is_the_same = weights.known_value().to_vector<float>() == values.to_vector<float>();
  CHECK(is_the_same);
}

TEST_CASE("weights into which factors are folded are kept once, and come back bit for bit") {
  // A factor of zero leaves nothing of its column, so those weights have to stay.
  const bool has_zero = GENERATE(false, true);
  const gw::Graph g;
  const gw::Tensor values = gw::Session(g).run(gw::random_normal(g, {1001, 999}));
  gw::Tensor factors = gw::Session(g).run(gw::random_normal(g, {999}));
  if (has_zero) factors.values<float>()[5] = 0;
  const gw::Output x = gw::placeholder(g, "x", {3, 1001}), weights = gw::constant(g, values);
  const gw::Output y = gw::matmul(x, weights) * gw::constant(g, factors) / 3;
  const int64_t before = heap_bytes(false);
  gw::Session session(g);
  session.run({{x, zeros(x.shape())}}, y);
  CHECK((heap_bytes(false) - before < 2 * megabyte) == !has_zero);
  const bool is_the_same = weights.known_value().to_vector<float>() == values.to_vector<float>();
  CHECK(is_the_same);
}

TEST_CASE("plans for many lengths hold no copies of a table's first rows") {
  const bool is_variable = GENERATE(false, true);
  const gw::Graph g;
  const gw::Tensor values = gw::Session(g).run(gw::random_normal(g, {200, 128}));
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 128});
  const gw::Output table =
      is_variable ? gw::Output(gw::variable(g, "table", values.shape(), gw::init::values(values)))
                  : gw::constant(g, values);
  const auto list = [&](int entry) { return gw::constant(g, gw::Tensor::of<int>({1}, {entry})); };
  const gw::Output y =
      x + g.add(gw::builtin_op("StridedSlice"), {table, list(1), gw::dim(x, 0) + list(1), list(1)}).output();
  gw::Session session(g);
  const int64_t before = heap_bytes(false);
  for (int64_t length = 1; length < 200; ++length) {
    const bool is_right = session.run({{x, zeros({length, 128})}}, y).to_vector<float>() ==
                          values.rows(1, length + 1).to_vector<float>();
    REQUIRE(is_right);
  }
  // The copies would take 10 MB.
  CHECK(heap_bytes(false) - before < megabyte);
}

TEST_CASE("a weight that is used at many steps has one gradient at a time") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {8, 200, 8});
  const gw::Node train = gw::Adam().minimize(gw::reduce_mean(gw::LSTM(512)(x)));
  gw::Profile profile;
  gw::Session(g).run({{x, zeros(x.shape())}}, train, gw::RunOptions{&profile});
  CHECK(profile.memory().arena_bytes < 80 * megabyte);
}

TEST_CASE("the gradient of a tensor that is sliced at every step takes linear memory") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {4, 1000, 64});
  gw::Output state = gw::strided_slice(x, {{}, {.at = 0}});
  for (int64_t step = 1; step < 1000; ++step)
    state = gw::tanh(state + gw::strided_slice(x, {{}, {.at = step}}));
  gw::Profile profile;
  const gw::Tensor slopes =
      gw::Session(g).run({{x, zeros(x.shape())}}, gw::gradient(state, x), gw::RunOptions{&profile});
  CHECK(profile.memory().arena_bytes < 5 * megabyte);
  CHECK(std::ranges::count(slopes.values<float>(), 1) == slopes.size());
}

TEST_CASE("the memory of one large request goes back") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 1});
  const gw::Output y = gw::reduce_max(gw::matmul(x, gw::constant(g, zeros({1, 1000}))));
  gw::Session session(g);
  const int64_t before = heap_bytes(false);
  session.run({{x, zeros({25'000, 1})}}, y);
  CHECK(heap_bytes(false) - before > 100 * megabyte);
  for (int request = 0; request < 1000; ++request) session.run({{x, zeros({1, 1})}}, y);
  CHECK(heap_bytes(false) - before < 2 * megabyte);
}

TEST_CASE("large initial values are in neither the event file nor the .meta file, which still restores") {
  const gw::Graph g;
  gw::Tensor values = zeros({500, 1000});
  values.values<float>()[7] = 3;
  const gw::Variable w = gw::variable(g, "w", values.shape(), gw::init::values(values));
  gw::reduce_sum(w, {0, 1}, {}, "sum");
  const TempFolder folder;
  gw::summary::Writer writer(folder.path(), g);
  const std::filesystem::path prefix = gw::Saver(gw::Session(g), folder.path()).save({}, {writer});
  CHECK(std::filesystem::file_size(writer.path()) < 10'000);
  CHECK(std::filesystem::file_size(prefix.string() + ".meta") < 10'000);

  const gw::Graph loaded = gw::import_graph(prefix.string() + ".meta");
  gw::Session session(loaded);
  CHECK_THAT(error_of([&] { session.run(loaded.variable("w").initializer()); }), says("was not fed"));
  gw::restore(session, gw::Checkpoint(prefix));
  CHECK(session.run(loaded.tensor("sum")).item<float>() == 3);
}

TEST_CASE("a constant that is kept only transposed comes back after its first graph is gone") {
  gw::Tensor table(gw::DType::float32, {512, 512});
  table.values<float>()[3] = 7;
  gw::Graph frozen;
  {
    const gw::Graph g;
    const gw::Output ids = gw::placeholder(g, "ids", {}, gw::DType::int32);
    const gw::Output y = gw::gather(gw::transpose(gw::constant(g, table.clone()), {1, 0}), ids, 0, "y");
    gw::Session session(g);
    session.run({{ids, 0}}, y);
    frozen = gw::freeze(session, {y});
  }
  CHECK(gw::Session(frozen).run({{frozen.tensor("ids"), 3}}, frozen.tensor("y")).to_vector<float>()[0] == 7);
}
