#include "ranks.h"

TEST_CASE("a sum has each rank's number") {
  const gw::World world = all_ranks();
  CHECK(world.sum(1 << world.rank()) == (1 << world.size()) - 1);
}

TEST_CASE("a mean weighs ranks by their rows, and one without rows not at all") {
  const gw::World world = all_ranks();
  const int64_t rows = GENERATE(1, 2, 7);
  const gw::Graph g;
  auto x = gw::placeholder(g, "x", {gw::any}, gw::DType::float64);
  auto mean = world.mean(gw::reduce_mean(x));
  const gw::Dataset data{{"x", gw::Tensor::of<double>({7}, {1, 2, 3, 4, 5, 6, 7})}};
  auto [own] = data.batches<1>({.size = rows, .shuffle = false, .shard = world.shard()}).next_batch();
  CHECK(gw::Session(g).run({{x, own}}, mean).item<double>() == Approx((rows + 1) / 2.0).epsilon(1e-14));

  auto of_ranks = world.mean(gw::constant(g, gw::Tensor::scalar<double>(world.rank())));
  CHECK(gw::Session(g).run(of_ranks).item<double>() == Approx((world.size() - 1) / 2.0).epsilon(1e-14));
  CHECK_THAT(error_of([&] { world.mean(gw::dim(x, 0)); }), says("float32 or float64"));
}

TEST_CASE("a broadcast gives all ranks the variables and the progress of rank 0") {
  const gw::World world = all_ranks();
  const gw::Graph g({.seed = static_cast<uint64_t>(world.rank())});
  gw::variable(g, "weights", {300, 500}, gw::init::normal(1));
  gw::variable(g, "none", {0}, gw::init::zeros());
  gw::variable(g, "count", {}, gw::init::constant(world.rank()), {.dtype = gw::DType::int64});
  const gw::Session session(g);
  const std::vector<double> before = state_of(session);
  CHECK(ranks_that_differ(world, before) == world.size() - 1);

  const gw::Progress first{
      7,
      {{"epoch", -2}},
      {{"name", gw::Tensor::scalar("text")}, {"sums", gw::Tensor::of<float>({2, 1}, {3, 4})}}};
  const gw::Progress shared =
      world.broadcast(session, world.rank() == 0 ? first : gw::Progress{1, {{"own", 1}}});
  CHECK(ranks_that_differ(world, state_of(session)) == 0);
  CHECK((state_of(session) == before) == (world.rank() == 0));
  CHECK(shared.step == 7);
  CHECK(shared.numbers == first.numbers);
  for (const auto& [name, tensor] : first.tensors)
    CHECK(gw::to_string(shared.tensors.at(name)) == gw::to_string(tensor));
}

TEST_CASE("after a broadcast, each rank draws masks of its own, and rank 0 those of a single process") {
  const gw::World world = all_ranks();
  const gw::Graph g;
  auto mask = gw::dropout(gw::constant(g, gw::Tensor::of({200}, std::vector<float>(200, 1))), 0.5);
  gw::Session alone(g), joined(g);
  for (int round = 0; round < 2; ++round) {
    world.broadcast(joined);
    const std::vector<double> drawn = joined.run(mask).to_vector<double>();
    CHECK(ranks_that_differ(world, drawn) == world.size() - 1);
    CHECK((drawn == alone.run(mask).to_vector<double>()) == (world.rank() == 0));
  }
}
