#include <thread>

#include "api.h"

TEST_CASE("a pool of threads serves one session, and sees new weights whole") {
  const gw::Graph g;
  const gw::Output images = gw::placeholder(g, "images", {gw::any, 12, 12, 3});
  const gw::Variable filter = gw::variable(g, "filter", {3, 3, 3, 16}, gw::init::he_normal());
  const Linear classify(g, "classify", 6 * 6 * 16, 10);
  const gw::Output features = gw::max_pool(gw::relu(gw::conv2d(images, filter)));
  const gw::Output answer = gw::softmax(classify(gw::reshape(features, {-1, 6 * 6 * 16})));
  const gw::Node change =
      gw::group({gw::assign(filter, -filter).node(), gw::assign(classify.weights, -classify.weights).node()});
  const gw::Output pool = gw::random_normal(g, {40, 12, 12, 3});

  // Each request is a batch of its own size. The answers under both sets of weights come from a lone thread.
  gw::Session alone(g, {.threads = 1});
  const gw::Tensor all = alone.run(pool);
  const auto ask = [&](gw::Session& session, int request) {
    return session.run({{images, all.rows(request, 2 * request + 1)}}, answer).to_vector<float>();
  };
  constexpr int requests = 12;
  std::array<std::vector<std::vector<float>>, 2> expected;
  for (auto& answers : expected) {
    for (int request = 0; request < requests; ++request) answers.push_back(ask(alone, request));
    alone.run(change);
  }
  REQUIRE(expected[0][0] != expected[1][0]);

  gw::Session shared(g, {.threads = 2, .max_plans = 8});
  std::atomic<int> right = 0;
  const auto serve = [&](int worker) {
    for (int turn = 0; turn < 100; ++turn) {
      const int request = (worker + turn * 5) % requests;
      const std::vector<float> given = ask(shared, request);
      right += given == expected[0][request] || given == expected[1][request];
      if (worker == 0 && turn % 20 == 0) shared.run(change);
    }
  };
  {
    std::vector<std::jthread> workers;
    for (int worker = 0; worker < 6; ++worker) workers.emplace_back(serve, worker);
  }
  CHECK(right == 600);
  CHECK(ask(shared, 3) == expected[1][3]);
}
