// Loops, shapes from data, declared ends, precision, profiles and the watch.
#include "expect.h"

namespace {

using Outputs = std::vector<gw::Output>;

gw::Tensor reals(const gw::Shape& shape, const std::vector<float>& values) {
  return gw::Tensor::of(shape, values);
}

void control_flow() {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any}), one = gw::constant(g, reals({}, {1}));
  const gw::Output total = gw::reduce_sum(x);
  const gw::Output chosen = gw::cond(
      gw::greater(total, 0), [&] { return Outputs{total}; }, [&] { return Outputs{-total}; })[0];
  const gw::Output halved = gw::while_loop([](const Outputs& state) { return gw::greater(state[0], 1); },
                                           [](const Outputs& state) { return Outputs{state[0] / 2}; },
                                           {total}, {.varying_shapes = false})[0];
  const gw::ScanResult products = gw::scan(
      [](const Outputs& state, const Outputs& rows) {
        const gw::Output next = state[0] * rows[0];
        return gw::ScanStep{.state = {next}, .rows = {next}, .keep_going = gw::less(next, 5)};
      },
      {one}, {x}, {.reverse = false});
  const auto [a, b, stacked, slope] = gw::Session(g).run({{x, reals({4}, {2, 3, 4, 3})}}, chosen, halved,
                                                         products.stacked[0], gw::gradient(halved, x));
  EXPECT(near(a, {12}) && near(b, {0.75}) && near(stacked, {2, 6}) && near(slope, std::vector(4, 0.0625)));
}

void shapes_from_data() {
  const gw::Graph g;
  const gw::Output x = gw::constant(g, reals({3}, {7, 0, 7}));
  const gw::Unique distinct = gw::unique(x);
  const gw::Output boxes = gw::constant(g, reals({3, 4}, {0, 0, 1, 1, 2, 2, 3, 3, 0, 0, 1, 1.1F}));
  const auto [places, kept, values, indices, best] = gw::Session(g).run(
      gw::where(x), gw::boolean_mask(x, gw::greater(x, 1)), distinct.values, distinct.indices,
      gw::non_max_suppression(boxes, x, 3, {.iou_threshold = 0.5, .score_threshold = -1}));
  EXPECT(near(places, {0, 2}) && near(kept, {7, 7}) && near(values, {7, 0}) && near(indices, {0, 1, 0}));
  EXPECT(near(best, {0, 1}));
}

void ends_and_sessions() {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 2});
  const gw::Output y = gw::matmul(x, gw::variable(g, "w", {2, 1}, gw::init::ones()));
  g.declare_inputs({{"rows", x}});
  g.declare_outputs({{"sums", y}});
  g.alias("the sums", y);
  EXPECT(g.inputs().at(0).name == "rows" && g.outputs().at(0).tensor == g.tensor("the sums") &&
         g.has_alias("sums"));
  EXPECT(y.node().line().empty() || y.node().line().starts_with("graphs.cc:"));

  gw::Session session(g, {.precision = gw::Precision::bfloat16});
  gw::Profile profile;
  const gw::Feeds feeds{{x, reals({1, 2}, {1, 2})}};
  EXPECT(near(session.run(feeds, y, gw::RunOptions{.profile = &profile}), {3}));
  EXPECT(profile.memory().weight_bytes > 0 && !profile.table_by_kernel().empty());
  try {
    session.run(y);
    EXPECT(false);
  } catch (const gw::Error& error) {
    EXPECT(std::string_view(error.what()).starts_with(error.reason()));
  }

  const gw::Node train = gw::SGD({.learning_rate = 0.1}).minimize(gw::reduce_mean(y), {.check_finite = true});
  gw::Watch watch({}, {.every = 1});
  session.run(feeds, train, gw::RunOptions{.watch = &watch});
  EXPECT(near(session.value(g.variable("w")), {0.9, 0.8}));
}

}  // namespace

int main() {
  control_flow();
  shapes_from_data();
  ends_and_sessions();
}
