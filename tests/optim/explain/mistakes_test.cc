// Typical mistakes, each of which must name its line and a remedy. This file has debug information.
#include <thread>

#include "models.h"

namespace {

using gw::any;
using gw::Output;
using gw::Tensor;

std::string place(int line) { return "mistakes_test.cc:" + std::to_string(line); }

/// `mistake` must throw with `remedy`, and end with `line`: by default, the one that this is called on.
void expect(const char* remedy, const std::function<void()>& mistake, int line = __builtin_LINE()) {
  std::string message = "(no error)";
  try {
    mistake();
  } catch (const gw::Error& error) {
    message = error.what();
    CHECK(message.starts_with(error.reason()));
    CHECK_THAT(error.reason(), !says(".cc:"));
  }
  INFO(message);
  CHECK_THAT(message, says(remedy));
  CHECK(message.ends_with(' ' + place(line)));
}

bool lacks_lines() {
  if (!gw::no_op(gw::Graph()).line().empty()) return false;
  skip_because("this compiler has no libbacktrace");
  return true;
}

struct Sources {
  gw::Graph g;
  Output x = gw::placeholder(g, "x", {any, 3});
  Output wide = gw::placeholder(g, "wide", {any, 4});
  Output ids = gw::placeholder(g, "ids", {any}, gw::DType::int32);
  Output images = gw::placeholder(g, "images", {any, 3, 8, 8});
  gw::Variable w = gw::variable(g, "w", {4, 2}, gw::init::ones());
  gw::Variable filter = gw::variable(g, "filter", {9, 9, 8, 2}, gw::init::ones());
};

Tensor zeros(const gw::Shape& shape) { return {gw::DType::float32, shape}; }

}  // namespace

// A mistake and its check must stay on one line.
// clang-format off
TEST_CASE_METHOD(Sources, "a mistake in building names its line and a remedy") {
  if (lacks_lines()) return;
  expect("reshape or expand_dims", [&] { x + wide; });
  expect("cast one of them", [&] { x - ids; });
  expect("cast the tensor", [&] { 0.5 * ids; });
  expect("cast it", [&] { gw::sqrt(ids); });
  expect("or transpose one", [&] { gw::matmul(x, w); });
  expect("one number for each place", [&] { gw::bias_add(x, gw::reduce_sum(w, 0)); });
  expect("-1 stands for the rest", [&] { gw::reshape(w, {3, -1}); });
  expect("count axes from 0", [&] { gw::reduce_sum(x, 2); });
  expect("join them along", [&] { gw::concat({x, wide}, 0); });
  expect("reshape one", [&] { gw::stack({x, wide}); });
  expect("split_sizes", [&] { gw::split(x, 2, 1); });
  expect("choose one that has", [&] { gw::squeeze(x, 1); });
  expect("list each axis", [&] { gw::transpose(images, {1, 0}); });
  expect("ask for no more", [&] { gw::top_k(x, 5); });
  expect("stay within the axis", [&] { gw::slice(w, {0, 0}, {5, 1}); });
  expect("reshape it", [&] { gw::conv2d(x, filter); });
  expect("transpose them", [&] { gw::conv2d(gw::transpose(images, {0, 2, 3, 1}), filter); });
  expect("Padding::same", [&] { gw::conv2d(images, filter, {.padding = gw::Padding::valid}); });
  expect("reshape one", [&] { gw::mean_squared_error(x, wide); });
  expect("take softmax_cross_entropy", [&] { gw::sparse_softmax_cross_entropy(x, gw::one_hot(ids, 3)); });
  expect("at least 0 and below 1", [&] { gw::dropout(x, 50); });
  expect("choose another name", [&] { gw::variable(g, "w", {1}, gw::init::ones()); });
  expect("give each size", [&] { gw::variable(g, "v", {any}, gw::init::ones()); });
  expect("reshape the value", [&] { gw::assign(w, x); });
  expect("start with an ASCII letter", [&] { gw::placeholder(g, "my input", {}); });
  expect("sources of one Graph", [&] { x + gw::placeholder(gw::Graph(), "other", {}); });
  expect("assign it before", [&] { gw::relu(Output()); });
  expect("nodes() lists", [&] { g.tensor("logits"); });
  expect("real-valued loss", [&] { gw::SGD().minimize(gw::argmax(x)); });
  expect("look for a stop_gradient", [&] { gw::SGD().minimize(gw::stop_gradient(w)); });
  g.finalize();
  expect("before finalize()", [&] { -x; });
}

TEST_CASE_METHOD(Sources, "a mistake with layers and models names its line and a remedy") {
  if (lacks_lines()) return;
  const gw::Dense dense(2);
  dense(x);
  expect("use a second layer", [&] { dense(wide); });
  expect("Give each layer a name", [&] { gw::Dense(2)(x); });
  expect("pass Mode::training", [&] { gw::Dropout(0.5)(x); });
  expect("needs a positive number", [&] { gw::Dense(0); });
  expect("[batch, steps, features]", [&] { gw::LSTM(4)(x); });

  const gw::Conv2D convolution(4, 3);
  expect("needs images of shape", [&] { gw::Sequential({784}, {convolution}); }, __LINE__ - 1);
  expect("input_dtype", [&] { gw::Sequential({5}, {gw::Embedding(9, 2)}); });
  const auto residual = [](const Output& in) { return in + gw::Dense(5)(in); };
  expect("reshape or expand_dims", [&] { gw::Sequential({3}, {residual}); }, __LINE__ - 1);

  gw::Sequential model({2}, {gw::Dense(2)});
  expect("call compile() first", [&] { model.fit(points(4), quietly); });
  model.compile(gw::SGD(), gw::loss::sparse_categorical_cross_entropy());
  const gw::Dataset from_one = rows_of({2, 2}, {1, 2, 3, 4}, {1, 2});
  expect("count from 0", [&] { model.fit(from_one, quietly); }, __LINE__ - 2);
  expect("needs a 'logdir'", [&] { model.fit(from_one, {.checkpoint_every = 5}); });
}

TEST_CASE("a mistake that shows in a run names the line that built its node, and a remedy") {
  if (lacks_lines()) return;
  const gw::Graph g;
  gw::Session session(g);
  const int first = __LINE__ + 1;
  const Output x = gw::placeholder(g, "x", {any, any});
  const Output ids = gw::placeholder(g, "ids", {}, gw::DType::int32);
  const Output product = gw::matmul(x, gw::variable(g, "w", {3, 2}, gw::init::ones()));
  const Output looked_up = gw::gather(x, ids);
  const Output halves = gw::reshape(x, {2, -1});
  const Output remainder = gw::floor_mod(7, ids);
  const Tensor three = zeros({1, 3}), four = zeros({1, 4});

  expect("add it to the run's feeds", [&] { session.run(product); }, first);
  expect("reshape the value", [&] { session.run({{x, zeros({3})}}, product); }, first);
  expect("cast the value", [&] { session.run({{ids, zeros({})}}, remainder); }, first + 1);
  expect("or transpose one", [&] { session.run({{x, four}}, product); }, first + 2);
  expect("count from 0", [&] { session.run({{x, three}, {ids, 1}}, looked_up); }, first + 3);
  expect("-1 stands for the rest", [&] { session.run({{x, three}}, halves); }, first + 4);
  expect("keep the divisor from 0", [&] { session.run({{ids, 0}}, remainder); }, first + 5);
  const std::string both = "Called at " + place(__LINE__ + 1) + ", built at ";
  expect(both.c_str(), [&] { session.run({{x, four}}, product); }, first + 2);
}

TEST_CASE_METHOD(Sources, "gradients, fused kernels and frozen copies have the forward op's line") {
  if (lacks_lines()) return;
  const std::string line = place(__LINE__ + 1);
  const Output hidden = gw::relu(gw::matmul(wide, w) + 1);
  const Output loss = gw::reduce_sum(hidden);
  CHECK(gw::gradient(loss, w).node().line() == line);

  gw::Session session(g);
  gw::Profile profile;
  session.run({{wide, zeros({16, 4})}}, hidden, gw::RunOptions{.profile = &profile});
  CHECK(profile.entries().back().nodes.size() > 1);
  CHECK(profile.entries().back().line == line);
  CHECK_THAT(profile.table(), says(", at " + line));
  CHECK(gw::freeze(session, {hidden}).node(hidden.node().name()).line() == line);
}

TEST_CASE_METHOD(Sources, "lines are right on any thread, and below frames whose size varies") {
  if (lacks_lines()) return;
  const std::string line = place(__LINE__ + 3);
  const auto build = [&](size_t bytes) {
    *static_cast<volatile char*>(__builtin_alloca(bytes)) = 0;
    return gw::relu(x).node().line();
  };
  std::vector<std::string> lines;
  std::thread([&] {
    for (const size_t bytes : {100'000, 100'000, 16, 4000}) lines.push_back(build(bytes));
  }).join();
  CHECK(lines == std::vector(4, line));
}

TEST_CASE("fit traces a log of zero to its node and line, past a mask of -Inf") {
  if (lacks_lines()) return;
  const int line = __LINE__ + 4;
  gw::Model model({2}, [](const Output& in) {
    const Output mask = gw::constant(in.graph(), Tensor::of<float>({3}, {0, -INFINITY, 0}));
    const Output chances = gw::softmax(gw::Dense(3, {.initializer = gw::init::zeros()})(in) + mask);
    const Output logs = gw::log(gw::Dropout(0)(chances * 2) / 2);
    return gw::reduce_sum(logs * chances, 1);
  });
  model.compile(gw::SGD(), gw::loss::mean_squared_error());
  const auto fit = [&] { model.fit(points(4), quietly); };
  expect("The first node to go wrong is Log 'model/Log': output 0 has -Inf at element 1", fit, line);
  expect("[4, 3] (0 to 0.5)", fit, line);
}

TEST_CASE("fit traces a gradient that is not finite to the forward op, in a loop too") {
  if (lacks_lines()) return;
  const int line = __LINE__ + 1;
  const auto root = [](const Output& in) { return gw::sqrt(in); };
  gw::Model plain = through({1}, root);
  plain.compile(gw::SGD(), gw::loss::mean_squared_error());
  expect("gradients/model/Sqrt_grad", [&] { plain.fit(pairs({0}, {1}), quietly); }, line);

  const auto cell = [&](const Output& row, const std::vector<Output>& state) {
    return std::vector{root(state[0] + row)};
  };
  gw::Sequential loop({3, 1}, {gw::RNN({1}, cell), gw::Dense(1)});
  loop.compile(gw::SGD(), gw::loss::mean_squared_error());
  expect("(-3)", [&] { loop.fit(rows_of({1, 3, 1}, {4, -5, 1}, {1}), quietly); }, line);
}
