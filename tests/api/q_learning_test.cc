#include <cmath>
#include <random>

#include "api.h"

namespace {

/// A corridor. Action 0 steps left and 1 right; leaving it on the right ends the episode, and pays 1.
constexpr int cells = 6;
constexpr double discount = 0.8;

struct QNetwork {
  QNetwork(const gw::Graph& graph, const std::string& name)
      : hidden(graph, name + "/hidden", cells, 32), values(graph, name + "/values", 32, 2) {}
  gw::Output operator()(const gw::Output& cell) const {
    return values(gw::relu(hidden(gw::one_hot(cell, cells))));
  }

  Linear hidden;
  Linear values;
};

}  // namespace

TEST_CASE("Q-learning with a target network finds a corridor's values") {
  const gw::Graph g;
  const QNetwork online(g, "online");
  const QNetwork target(g, "target");
  const gw::Output cell = gw::placeholder(g, "cell", {gw::any}, gw::DType::int32);
  const gw::Output action = gw::placeholder(g, "action", {gw::any}, gw::DType::int32);
  const gw::Output next = gw::placeholder(g, "next", {gw::any}, gw::DType::int32);

  const gw::Output q = online(cell);
  const gw::Output goal = gw::select(gw::equal(next, cells), 1, discount * gw::reduce_max(target(next), 1));
  const gw::Output loss =
      gw::huber_loss(gw::reduce_sum(q * gw::one_hot(action, 2), 1), gw::stop_gradient(goal));
  const gw::Node train = gw::Adam({.learning_rate = 3e-3}).minimize(loss);
  const gw::Output greedy = gw::argmax(q);

  const std::vector<gw::Variable> learned = g.trainable_variables("online");
  const std::vector<gw::Variable> frozen = g.trainable_variables("target");
  std::vector<gw::Node> copies;
  for (size_t index = 0; index < learned.size(); ++index)
    copies.push_back(gw::assign(frozen[index], learned[index]).node());
  const gw::Node update_target = gw::group(copies);
  g.finalize();

  gw::Session session(g);
  std::mt19937 random(1);
  std::vector<std::array<int, 3>> memory;
  int here = 0;
  for (int round = 0; round < 20; ++round) {
    session.run(update_target);
    const std::vector<float> copied = snapshot(session, learned);
    for (int step = 0; step < 100; ++step) {
      const int best = session.run({{cell, gw::Tensor::borrow({1}, &here)}}, greedy).item<int>();
      const int move = random() % 3 == 0 ? best : static_cast<int>(random() % 2);
      const int there = std::max(0, here + 2 * move - 1);
      memory.push_back({here, move, there});
      here = there % cells;

      std::array<std::vector<int>, 3> batch;
      for (int row = 0; row < 32; ++row) {
        const std::array<int, 3>& recalled = memory[random() % memory.size()];
        for (int column = 0; column < 3; ++column) batch[column].push_back(recalled[column]);
      }
      session.run({{cell, gw::Tensor::of({32}, batch[0])},
                   {action, gw::Tensor::of({32}, batch[1])},
                   {next, gw::Tensor::of({32}, batch[2])}},
                  train);
    }
    REQUIRE(snapshot(session, frozen) == copied);
  }

  for (int place = 0; place < cells; ++place) {
    const std::vector<double> values =
        session.run({{cell, gw::Tensor::of<int>({1}, {place})}}, q).to_vector<double>();
    CHECK(values[1] == Approx(std::pow(discount, cells - 1 - place)).margin(0.02));
    CHECK(values[0] == Approx(std::pow(discount, cells - std::max(place - 1, 0))).margin(0.02));
  }
}
