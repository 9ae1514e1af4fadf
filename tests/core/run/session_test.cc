#include <cmath>

#include "small_ops.h"
#include "testing.h"

using namespace small;
using gw::DType;
using gw::Session;
using gw::Tensor;

TEST_CASE("run gives nothing, a tensor or a tuple") {
  const Graph g;
  const Output x = placeholder(g, "x", {});
  const Output twice = plus(x, x);
  const gw::Node nothing = no_op(g);
  Session session(g);

  static_assert(std::is_void_v<decltype(session.run(nothing))>);
  session.run(nothing);
  CHECK(session.run({{x, 2}}, nothing, twice).item<float>() == 4);
  const auto [first, list, last] = session.run(gw::Feeds{{x, 3}}, twice, std::vector{x, twice}, nothing, x);
  CHECK(first.item<float>() == 6);
  REQUIRE(list.size() == 2);
  CHECK(list[0].item<float>() == 3);
  CHECK(list[1].item<float>() == 6);
  CHECK(last.item<float>() == 3);
  CHECK(session.run({{x, 1}}, std::vector<Output>(500, twice)).back().item<float>() == 2);
}

TEST_CASE("any tensor can be fed, and then what makes it does not run") {
  const Graph g;
  const Output x = placeholder(g, "x", {});
  const Output inner = plus(x, x);
  const Output two = number(g, 2);
  const Variable v = scalar_variable(g, "v", 10);
  const Output sum = plus(plus(inner, two), v);
  const gw::Node signs = both_signs(two);
  const Output optional = placeholder_with_default(two, "optional");
  Session session(g);

  CHECK(session.run({{inner, 5}}, sum).item<float>() == 17);
  CHECK(session.run({{x, 1}, {two, 100}, {v, 0}}, sum).item<float>() == 102);
  CHECK(session.value(v).item<float>() == 10);
  CHECK(session.run({{signs.output(0), 7}}, plus(signs.output(0), signs.output(1))).item<float>() == 5);
  CHECK(session.run(optional).item<float>() == 2);
  CHECK(session.run({{optional, 3}}, optional).item<float>() == 3);
}

TEST_CASE("results share storage with nothing") {
  const Graph g;
  const Output x = placeholder(g, "x", {1});
  const Output one = number(g, 1);
  const Variable v = scalar_variable(g, "v", 1);
  const std::vector<Output> fetches{x, one, v, plus(x, x), x};
  Session session(g);
  float fed = 1;
  std::vector<Tensor> results = session.run({{x, Tensor::borrow({1}, &fed)}}, fetches);
  for (Tensor& result : results) result.values<float>()[0] += 10;

  CHECK(fed == 1);
  const std::vector<Tensor> again = session.run({{x, vector({1})}}, fetches);
  for (size_t index = 0; index < fetches.size(); ++index) {
    CHECK(again[index].item<float>() == (index == 3 ? 2 : 1));
    CHECK(results[index].item<float>() == again[index].item<float>() + 10);
  }
}

TEST_CASE("strings and empty tensors pass through runs and variables") {
  const Graph g;
  const std::string text(100, 'a');
  const Variable label =
      variable(g, "label", {},
               [&](const Graph& in, const gw::Shape&, DType) { return constant(in, Tensor::scalar(text)); },
               {.dtype = DType::string});
  const Output fed = placeholder(g, "fed", {}, DType::string);
  const Output x = placeholder(g, "x", {gw::any, 2});
  Session session(g);
  const auto [before, after] = session.run({{fed, Tensor::scalar("new")}}, label, assign(label, fed));
  CHECK(before.item<std::string>() == text);
  CHECK(after.item<std::string>() == "new");
  CHECK(session.run({{x, Tensor(DType::float32, {0, 2})}}, plus(x, x)).shape() == gw::Shape{0, 2});
}

TEST_CASE("a bad feed is an error that names it, and the session stays usable") {
  const Graph g;
  const Output x = placeholder(g, "x", {gw::any});
  const Output y = placeholder(g, "y", {gw::any});
  const Output count = placeholder(g, "count", {}, DType::int32);
  const Output sum = plus(x, y, "sum");
  const Tensor pair = vector({1, 2});
  Session session(g);
  const auto error_with = [&](const gw::Feeds& feeds) { return error_of([&] { session.run(feeds, sum); }); };

  CHECK(error_with({{x, pair.cast(DType::float64)}}) ==
        "Placeholder 'x': needs float32, but was fed float64; cast the value, or declare the dtype that it "
        "has");
  CHECK(error_with({{x, 1}}) ==
        "Placeholder 'x': needs the shape [?], but was fed []; reshape the value, or declare gw::any for a "
        "size that varies");
  CHECK(error_with({{x, pair}, {x, pair}}) == "Placeholder 'x': is fed twice; give it one value");
  CHECK(error_with({{x, Tensor()}}) == "Placeholder 'x': was fed an empty Tensor");
  CHECK(error_with({{x, pair}, {y, vector({1})}}) == "Plus 'sum': the shapes differ");
  CHECK(error_with({{number(Graph(), 1, "far"), 1}}) ==
        "'far' belongs to another graph; build all tensors from the sources of one Graph");
  CHECK_THAT(error_of([&] { session.run({{count, 1.5}}, count); }), says("Placeholder 'count'"));
  CHECK_THAT(error_of([&] { session.run(Output()); }), says("this handle is empty"));
  CHECK(session.run({{x, pair}, {y, pair}}, sum).to_vector<float>() == Floats{2, 4});
}

TEST_CASE("a missing feed names the placeholder and what needs it") {
  const Graph g;
  const Output x = placeholder(g, "x", {gw::any, 3});
  const Output near = plus(x, x, "near");
  const gw::Node merged = gw::group({plus(near, near, "far").node()}, "merged");
  CHECK(error_of([&] { Session(g).run(merged); }) ==
        "Placeholder 'x' (float32 [?, 3]) was not fed: NoOp 'merged' needs it through 'far' and 'near'; add "
        "it to the run's feeds");
  CHECK_THAT(error_of([&] { Session(g).run(x); }), says("it was asked for"));
}

TEST_CASE("a tensor too large for memory is an error") {
  const Graph g;
  const Output shape = placeholder(g, "shape", {2}, DType::int64);
  const Output huge = ones(shape);
  Session session(g);
  const auto error_for = [&](int64_t side, const auto& fetch) {
    return error_of([&] { session.run({{shape, Tensor::of<int64_t>({2}, {side, side})}}, fetch); });
  };
  CHECK_THAT(error_for(1L << 27, huge), says("Ones 'Ones'") && says("Limits::tensor_bytes"));
  const TemporaryLimits none({.tensor_bytes = 1L << 56, .run_bytes = 1L << 56});
  CHECK_THAT(error_for(1L << 26, huge), says("Ones 'Ones': out of memory"));
  CHECK_THAT(error_for(1L << 26, huge.node()), says("Ones 'Ones': out of memory"));
  CHECK_THAT(error_for(1L << 31, huge), says("Ones 'Ones'"));
  CHECK_THAT(error_for(1L << 40, huge), says("Ones 'Ones'"));
  CHECK(error_for(2, huge) == "(no error)");
}

TEST_CASE("bad options are errors") {
  CHECK_THAT(error_of([] { Session(Graph(), {.threads = -1}); }), says("not -1"));
  CHECK_THAT(error_of([] { Session(Graph(), {.max_plans = 0}); }), says("at least one plan"));
}

TEST_CASE("a random stream follows the seed and the written name, and advances only when a run succeeds") {
  const auto key = [](uint64_t seed, const char* name, bool numbered) {
    const Graph g({.seed = seed});
    if (numbered) g.scoped("layer", [] {});
    return Session(g).run(g.scoped("layer", [&] { return stream(g, name); })).to_vector<int64_t>()[0];
  };
  CHECK(key(1, "a", false) == key(1, "a", true));
  CHECK(key(1, "a", false) != key(2, "a", false));
  CHECK(key(1, "a", false) != key(1, "b", false));

  const Graph g;
  const Output x = placeholder(g, "x", {});
  const Output first = stream(g);
  const Output second = stream(g);
  const Output checked = non_negative(x);
  Session session(g);
  const auto [a, b] = session.run(first, second);
  CHECK(a.to_vector<int64_t>()[0] != b.to_vector<int64_t>()[0]);
  CHECK_THAT(error_of([&] { session.run({{x, -1}}, first, checked); }), says("is negative"));
  CHECK(session.run(first).to_vector<int64_t>()[1] == 1);
  CHECK(session.run(first).to_vector<int64_t>()[1] == 2);
}

TEST_CASE("check_numerics names the first node that gives NaN or Inf") {
  const Graph g;
  const Output x = placeholder(g, "x", {});
  const Output large = number(g, 3e38F, "large");
  const Output end = plus(plus(x, large, "overflow"), x, "end");
  const Output folded = plus(plus(large, large, "folded"), x);
  Session session(g, {.check_numerics = true});

  CHECK(session.run({{x, 1}}, end).item<float>() == 3e38F);
  CHECK(error_of([&] {
          session.run({{x, 3e38}}, end);
        }) ==
        "Plus 'overflow': output 0 has Inf at element 0; its inputs are 'x' [] (3e+38), 'large' [] (3e+38)");
  CHECK_THAT(error_of([&] { session.run({{x, NAN}}, end); }), says("'x' [] (NaN at element 0)"));
  CHECK_THAT(error_of([&] { session.run({{x, 1}}, folded); }), says("Plus 'folded'"));
}

TEST_CASE("check_numerics copes with the copy that keeps a variable's old value") {
  const Graph g;
  const Variable a = scalar_variable(g, "a", 1);
  const Variable b = scalar_variable(g, "b", 2);
  const gw::Node swap = gw::group({assign(a, b).node(), assign(b, a).node()});
  Session session(g, {.check_numerics = true});
  session.set_value(a, Tensor::scalar(NAN));
  CHECK_THAT(error_of([&] { session.run(swap); }), says("'a/read' [] (NaN at element 0)"));
}

TEST_CASE("a profile counts each kernel's calls") {
  const Graph g;
  const Output x = placeholder(g, "x", {2});
  const Output sum = plus(x, x, "sum");
  Session session(g);
  gw::Profile profile;
  for (int run = 0; run < 3; ++run) session.run({{x, vector({1, 2})}}, sum, gw::RunOptions{&profile});
  REQUIRE(profile.entries().size() == 1);
  CHECK(profile.entries()[0].nodes == std::vector<std::string>{"sum"});
  CHECK(profile.entries()[0].calls == 3);
  CHECK(profile.entries()[0].output_bytes == 8);
  CHECK_THAT(profile.table(), says("Plus"));
}
