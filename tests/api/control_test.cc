// Runs that take several stages. The table of op cases has their values and gradients.
#include <gradweave/gradweave.h>

#include <thread>

#include "testing.h"

namespace {

using Tensors = std::vector<gw::Output>;

gw::Tensor reals(const std::vector<float>& values) { return gw::Tensor::of({values.size()}, values); }

Tensors count_up_to(const gw::Output& limit, const std::function<gw::Output(const gw::Output&)>& change,
                    const gw::Output& start, gw::LoopOptions options = {}) {
  return gw::while_loop([&](const Tensors& state) { return gw::less(state[0], limit); },
                        [&](const Tensors& state) {
                          return Tensors{state[0] + 1, change(state[1])};
                        },
                        {gw::zeros_like(limit), start}, options);
}

}  // namespace

TEST_CASE("only the chosen body of a branch runs") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any}),
                   place = gw::placeholder(g, "place", {}, gw::DType::int32);
  const gw::Output safe = gw::cond(
      gw::less(place, gw::dim(x, 0)), [&] { return Tensors{gw::gather(x, place)}; },
      [&] { return Tensors{-x}; })[0];
  gw::Session session(g);
  CHECK(session.run({{x, reals({5, 6})}, {place, 1}}, safe).item<float>() == 6);
  CHECK(session.run({{x, reals({5, 6})}, {place, 2}}, safe).to_vector<float>() == std::vector<float>{-5, -6});
  CHECK(g.inputs().size() == 2);
}

TEST_CASE(
    "a layer that is first applied in a loop trains, and the graph's size does not depend on the length") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 16, 1});
  const gw::Dense cell(1);
  const auto step = [&](const Tensors& state, const Tensors& rows) {
    return gw::ScanStep{{cell(gw::concat({state[0], rows[0]}, 1))}};
  };
  const gw::Output sum = gw::scan(step, {gw::fill(g, {16, 1}, 0)}, {x}).state[0];
  const gw::Output loss = gw::mean_squared_error(sum, gw::reduce_sum(x, 0));
  const gw::Node train = gw::Adam({.learning_rate = 0.02}).minimize(loss);
  g.finalize();
  gw::Session session(g);
  gw::Random random(1);
  const auto batch = [&](int64_t length) {
    gw::Tensor values(gw::DType::float32, {length, 16, 1});
    for (float& value : values.values<float>()) value = static_cast<float>(random.uniform()) - 0.5F;
    return values;
  };
  for (int round = 0; round < 900; ++round) session.run({{x, batch(2 + round % 3)}}, train);
  CHECK(session.run({{x, batch(20)}}, loss).item<float>() < 1e-3);
}

TEST_CASE("a state may grow only where that is asked for") {
  const gw::Graph g;
  const gw::Output limit = gw::placeholder(g, "limit", {}, gw::DType::int32),
                   start = gw::constant(g, reals({1}));
  const auto doubled = [](const gw::Output& x) { return gw::concat({x, x + 1}, 0); };
  CHECK_THAT(error_of([&] { count_up_to(limit, doubled, start); }), says("varying_shapes"));
  const gw::Output grown = count_up_to(limit, doubled, start, {.varying_shapes = true})[1];
  CHECK(gw::Session(g).run({{limit, 2}}, grown).to_vector<float>() == std::vector<float>{1, 2, 2, 3});
}

TEST_CASE("a body draws anew in each step, and a run that fails in a late stage has changed nothing") {
  const gw::Graph g;
  const gw::Variable total = gw::variable(g, "total", {}, gw::init::zeros());
  const gw::Output place = gw::placeholder(g, "place", {}, gw::DType::int32);
  const auto step = [&](const Tensors&, const Tensors&) {
    return gw::ScanStep{.rows = {gw::random_uniform(g, {})}};
  };
  const gw::Output draws =
      gw::scan(step, {}, {}, {.steps = gw::constant(g, gw::Tensor::scalar(3))}).stacked[0];
  const gw::Output added = gw::assign_add(total, gw::gather(draws, place));
  gw::Session session(g), untouched(g);
  CHECK_THAT(error_of([&] { session.run({{place, 3}}, added); }), says("outside the valid range"));
  const auto [drawn, sum] = session.run({{place, 1}}, draws, added);
  const std::vector<float> values = drawn.to_vector<float>();
  CHECK(values == untouched.run(draws).to_vector<float>());
  CHECK(values[0] != values[1]);
  CHECK(sum.item<float>() == values[1]);
}

TEST_CASE("a gradient sees the random numbers of its loop or its branch, or is refused") {
  const gw::Graph g;
  const gw::Output x = gw::fill(g, {64}, 1), limit = gw::placeholder(g, "limit", {}, gw::DType::int32);
  const auto drop = [](const gw::Output& given) { return gw::dropout(given, 0.25); };
  const auto drop_twice = [&](const gw::Output& given) { return count_up_to(limit, drop, given)[1]; };
  const auto drop_if = [&](const gw::Output& given) {
    return gw::cond(
        gw::greater(limit, 0), [&] { return Tensors{drop(given)}; }, [&] { return Tensors{given}; })[0];
  };
  for (const gw::Output& y : {drop_twice(x), drop_if(x), count_up_to(limit, drop_if, x)[1]}) {
    const auto [kept, slopes] = gw::Session(g).run({{limit, 2}}, y, gw::gradient(y, x));
    CHECK(kept.to_vector<float>() == slopes.to_vector<float>());
    CHECK(std::ranges::count(kept.values<float>(), 0) > 0);
  }
  CHECK_THAT(error_of([&] { gw::gradient(count_up_to(limit, drop_twice, x)[1], x); }),
             says("could not draw the numbers"));
}

TEST_CASE("writes come after all that decides a shape or a loop") {
  const gw::Graph g;
  const gw::Variable v = gw::variable(g, "v", {3}, gw::init::values(reals({0, 2, 3})));
  const gw::Output limit = gw::constant(g, gw::Tensor::scalar(2));
  CHECK_THAT(error_of([&] {
               count_up_to(
                   limit, [&](const gw::Output& x) { return gw::assign_add(v, x); }, v);
             }),
             says("a body cannot run AssignAdd"));
  const gw::Output count = gw::cast(gw::dim(gw::where(v), 0), gw::DType::float32),
                   raised = gw::assign_add(v, gw::ones_like(v) * count);
  gw::Session session(g);
  CHECK(session.run(raised).to_vector<float>() == std::vector<float>{2, 4, 5});
  CHECK(session.run(raised).to_vector<float>() == std::vector<float>{5, 7, 8});
  CHECK_THAT(error_of([&] { session.run(gw::where(raised)); }), says("must come before all writes"));
}

TEST_CASE("an endless loop stops at the limit, which another thread may lower") {
  const gw::Graph g;
  const gw::Output endless =
      gw::while_loop([](const Tensors& state) { return gw::equal(state[0], 0); },
                     [](const Tensors& state) { return state; }, {gw::constant(g, gw::Tensor::scalar(0))})[0];
  const TemporaryLimits none({.loop_steps = int64_t{1} << 50});
  std::string message;
  std::thread runner([&] { message = error_of([&] { gw::Session(g).run(endless); }); });
  gw::set_limits({.loop_steps = 1000});
  runner.join();
  CHECK_THAT(message, says("Limits::loop_steps is 1000"));
}

TEST_CASE("a variable that decides a shape is not read with its old value after a write") {
  const gw::Graph g;
  const gw::Variable n = gw::variable(g, "n", {1}, gw::init::constant(2), {.dtype = gw::DType::int32});
  const gw::Output tiled = gw::tile(gw::constant(g, reals({7})), gw::Output(n)),
                   raised = gw::assign_add(n, gw::ones_like(n));
  const gw::Scope after = g.control_dependencies({raised.node()});
  const gw::Output late = gw::identity(n);
  gw::Session session(g);
  CHECK_THAT(error_of([&] { session.run(tiled, late); }), says("read the result of the write"));
  const auto [values, count] = session.run(tiled, raised);
  CHECK(values.size() == 2);
  CHECK(count.item<int>() == 3);
}

TEST_CASE("a tensor inside a body is not fed in vain") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {}), limit = gw::constant(g, gw::Tensor::scalar(1));
  const gw::Output outside = gw::placeholder_with_default(gw::Operand(1).like(x), "outside");
  gw::Output inside;
  const auto scaled = [&](const gw::Output& state) {
    inside = gw::placeholder_with_default(gw::Operand(1).like(x), "inside");
    return state * inside * outside;
  };
  const gw::Output y = count_up_to(
      limit, [&](const gw::Output& state) { return count_up_to(limit, scaled, state)[1]; }, x)[1];
  gw::Session session(g);
  CHECK(session.run({{x, 2}, {outside, 10}}, y).item<float>() == 20);
  CHECK_THAT(error_of([&] { session.run({{x, 2}, {inside, 10}}, y); }), says("inside': it cannot be fed"));
}

TEST_CASE("a loop can give a variable its initial value") {
  const gw::Graph g;
  const gw::Output power = count_up_to(
      gw::constant(g, gw::Tensor::scalar(3)), [](const gw::Output& x) { return 2 * x; },
      gw::constant(g, reals({1})))[1];
  CHECK(gw::Session(g).value(gw::variable(g, "v", {1}, gw::init::from(power))).item<float>() == 8);
}

TEST_CASE("a mask that is fed must be as long as what it picks from") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any}), signs = gw::placeholder(g, "signs", {gw::any});
  const gw::Output picked = gw::boolean_mask(x, gw::greater(signs, 0));
  gw::Session session(g);
  CHECK(session.run({{x, reals({1, 2})}, {signs, reals({-1, 1})}}, picked).item<float>() == 2);
  CHECK_THAT(error_of([&] {
               session.run({{x, reals({1, 2, 3})}, {signs, reals({-1, 1})}}, picked);
             }),
             says("same_shape"));
}
