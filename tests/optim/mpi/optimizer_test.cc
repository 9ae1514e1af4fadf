#include "ranks.h"

namespace {

using MakeStep = std::function<gw::Node(const gw::Output& loss, const gw::World& world)>;

/// The variables after two epochs of 25 rows in batches of 8, so the last batch leaves a rank without a row.
std::vector<double> train(const gw::World& world, const MakeStep& make_step) {
  const gw::Graph g({.seed = 3});
  auto x = gw::placeholder(g, "x", {gw::any, 6, 6, 2});
  auto y = gw::placeholder(g, "y", {gw::any}, gw::DType::int32);
  const gw::Chain net({gw::Conv2D(16, 3), gw::relu, gw::MaxPool2D(), gw::Flatten(), gw::Dense(3)}, "net");
  auto loss = gw::reduce_mean(gw::sparse_softmax_cross_entropy(net(x, gw::Mode::training), y));
  // This term has a gradient without any row.
  auto step = make_step(loss + 0.01 * gw::reduce_sum(gw::square(g.variables()[0])), world);

  gw::Session session(g);
  world.broadcast(session);
  auto batches = points(25, {6, 6, 2}).batches({.size = 8, .shard = world.shard()});
  for (int count = 0; count < 8; ++count) {
    auto [images, labels] = batches.next_batch();
    session.run({{x, images}, {y, labels}}, step);
  }
  return state_of(session);
}

void check_against_one_process(const MakeStep& make_step) {
  const std::vector<double> joined = train(all_ranks(), make_step);
  CHECK(largest_difference(joined, train(gw::World(), make_step)) < 1e-5);
  CHECK(ranks_that_differ(all_ranks(), joined) == 0);
}

template <class Optimizer>
void check_optimizer(const Optimizer& optimizer, const gw::MinimizeOptions& options = {}) {
  check_against_one_process([&](const gw::Output& loss, const gw::World& world) {
    return gw::data_parallel(optimizer, world).minimize(loss, options);
  });
}

class OwnOptimizer : public gw::Optimizer {
 protected:
  std::string_view name() const override { return "Own"; }
  std::vector<gw::Node> build_updates(const std::vector<gw::Gradient>& gradients) const override {
    std::vector<gw::Node> updates;
    for (const auto& [variable, value] : gradients)
      updates.push_back(gw::assign_sub(variable, 0.1 * gw::tanh(value)).node());
    return updates;
  }
};

int count_exchanges(const gw::Graph& g) {
  return std::ranges::count(g.nodes(), "AllReduce", &gw::Node::type);
}

}  // namespace

TEST_CASE("each optimizer takes the steps of one process") {
  check_optimizer(gw::SGD({.learning_rate = 0.1}));
  check_optimizer(gw::SGD({.learning_rate = 0.05, .momentum = 0.9, .nesterov = true}));
  check_optimizer(gw::Adam());
  check_optimizer(gw::AdamW());
  check_optimizer(gw::RMSProp());
  check_optimizer(gw::Adagrad());
  check_optimizer(OwnOptimizer());
}

TEST_CASE("gradients are clipped after they are averaged") {
  const gw::SGD sgd({.learning_rate = 0.5});
  check_optimizer(sgd, {.clip_value = 0.02});
  check_optimizer(sgd, {.clip_norm = 0.1});
}

TEST_CASE("gradients are averaged once, whoever has computed them") {
  check_against_one_process([](const gw::Output& loss, const gw::World& world) {
    const gw::SGD sgd = gw::data_parallel(gw::SGD(), world);
    std::vector<gw::Gradient> gradients = sgd.compute_gradients(loss);
    for (gw::Gradient& gradient : gradients) gradient.value = gw::tanh(10 * gradient.value);
    gw::Node step = sgd.apply_gradients(gradients);
    CHECK(count_exchanges(loss.graph()) == (world.size() > 1));
    return step;
  });
  check_against_one_process([](const gw::Output& loss, const gw::World& world) {
    return gw::data_parallel(gw::SGD(), world).apply_gradients(gw::SGD().compute_gradients(loss));
  });
}

TEST_CASE("a gradient through a mean over the ranks is averaged, also if their data is constant") {
  const gw::World world = all_ranks();
  const gw::Graph g;
  const gw::Variable w = gw::variable(g, "w", {}, gw::init::zeros());
  const gw::Node step = gw::data_parallel(gw::SGD({.learning_rate = 0.5}), world)
                            .minimize(world.mean(gw::square(w - world.rank())));
  gw::Session session(g);
  session.run(step);
  CHECK(session.value(w).item<float>() == Approx((world.size() - 1) / 2.0));
}

TEST_CASE("every element arrives, in buckets of any mix of sizes and dtypes") {
  const gw::World world = all_ranks();
  const gw::Graph g;
  std::vector<gw::Gradient> gradients;
  for (const int64_t size : {3, 0, 1'000'003, 1, 131'072, 70'000, 70'000}) {
    for (const gw::DType dtype : {gw::DType::float32, gw::DType::float64}) {
      std::vector<double> values(size);
      for (int64_t index = 0; index < size; ++index) values[index] = (index % 1009 + 1) * (world.rank() + 1);
      gradients.push_back({gw::variable(g, "v" + std::to_string(gradients.size()), {size}, gw::init::zeros(),
                                        {.dtype = dtype}),
                           gw::constant(g, gw::Tensor::of({size}, values).cast(dtype))});
    }
  }
  gw::Session session(g);
  session.run(gw::data_parallel(gw::SGD({.learning_rate = 1}), world).apply_gradients(gradients));
  for (const gw::Gradient& gradient : gradients) {
    std::vector<double> expected(gradient.variable.shape().size());
    for (int64_t index = 0; index < std::ssize(expected); ++index)
      expected[index] = -(index % 1009 + 1) * (world.size() + 1) / 2.0;
    CHECK(largest_difference(session.value(gradient.variable).to_vector<double>(), expected) < 1e-3);
  }
}

TEST_CASE("an embedding learns from the rows that any rank has looked up") {
  const auto train_table = [](const gw::World& world) {
    const gw::Graph g;
    auto ids = gw::placeholder(g, "ids", {gw::any}, gw::DType::int32);
    auto rows = gw::embedding_lookup(gw::variable(g, "table", {9, 4}, gw::init::normal(1)), ids);
    auto step = gw::data_parallel(gw::Adagrad(), world).minimize(gw::reduce_mean(gw::square(rows)));
    gw::Session session(g);
    const gw::Dataset data{{"ids", gw::Tensor::of<int32_t>({6}, {0, 8, 2, 2, 5, 0})}};
    for (auto [own] : data.batches<1>({.size = 5, .shard = world.shard()})) session.run({{ids, own}}, step);
    return state_of(session);
  };
  CHECK(largest_difference(train_table(all_ranks()), train_table(gw::World())) < 1e-6);
}

TEST_CASE("batch norm's moving statistics follow the mean of the ranks' statistics") {
  const gw::World world = all_ranks();
  const gw::Graph g;
  auto x = gw::placeholder(g, "x", {gw::any, 1});
  const gw::BatchNorm norm({.momentum = 0.5}, "norm");
  auto step = gw::data_parallel(gw::SGD(), world).minimize(gw::reduce_mean(norm(x, gw::Mode::training)));
  gw::Session session(g);
  // Rank 0 has mean 2 and variance 2, rank 1 has mean 7 and variance 4, and any other has no rows.
  const std::vector<float> own = world.rank() == 0   ? std::vector<float>{1, 3}
                                 : world.rank() == 1 ? std::vector<float>{5, 7, 9}
                                                     : std::vector<float>{};
  session.run({{x, gw::Tensor::of({own.size(), 1}, own)}}, step);
  CHECK(session.value(g.variable("norm/moving_mean")).item<double>() ==
        Approx((0 + (2 * 2 + 3 * 7) / 5.0) / 2));
  CHECK(session.value(g.variable("norm/moving_variance")).item<double>() ==
        Approx((1 + (2 * 2 + 3 * 4) / 5.0) / 2));
  CHECK(ranks_that_differ(world, state_of(session)) == 0);
}

TEST_CASE("batch norm over all ranks takes the steps of one process") {
  const auto train_norm = [](const gw::World& world) {
    const gw::Graph g({.seed = 3});
    auto x = gw::placeholder(g, "x", {gw::any, 3, 2});
    // Wide enough for several parcels, which travel between the norms' own exchanges.
    const gw::Chain net({gw::Dense(5, {.bias = false}), gw::SyncBatchNorm(world, {.momentum = 0.5}), gw::tanh,
                         gw::Dense(600), gw::Dense(600), gw::SyncBatchNorm(world), gw::Dense(500),
                         gw::Dense(2)});
    auto step = gw::data_parallel(gw::SGD({0.01}), world)
                    .minimize(gw::reduce_mean(gw::square(net(x, gw::Mode::training) - x)));
    gw::Session session(g);
    for (auto [rows, labels] : points(17, {3, 2}).batches({.size = 8, .shard = world.shard()}))
      session.run({{x, rows}}, step);
    return state_of(session);
  };
  const std::vector<double> joined = train_norm(all_ranks());
  CHECK(largest_difference(joined, train_norm(gw::World())) < 1e-5);
  CHECK(ranks_that_differ(all_ranks(), joined) == 0);
}

TEST_CASE("the last layer's gradient sets out before the first layer's is computed") {
  const gw::Graph g;
  auto x = gw::placeholder(g, "x", {gw::any, 600});
  auto loss = gw::reduce_mean(gw::square(gw::Chain({gw::Dense(600), gw::tanh, gw::Dense(600)})(x)));
  auto step = gw::data_parallel(gw::SGD(), all_ranks()).minimize(loss);
  gw::Profile profile;
  gw::Session(g).run({{x, gw::Tensor(gw::DType::float32, {2, 600})}}, step, gw::RunOptions{&profile});
  const auto start = std::ranges::find(profile.entries(), "AllReduceStart", &gw::ProfileEntry::kernel);
  CHECK(std::any_of(start, profile.entries().end(),
                    [](const auto& entry) { return entry.kernel.starts_with("Product"); }));
}
