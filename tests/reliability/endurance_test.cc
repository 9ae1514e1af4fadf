#include <gradweave/gradweave.h>

#include <thread>

#include "heap.h"
#include "testing.h"

TEST_CASE("a million steps with changing batch sizes and summaries hold memory flat") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 4});
  const gw::Variable weights = gw::variable(g, "weights", {4, 2}, gw::init::normal(1));
  const gw::Output loss = gw::reduce_mean(gw::square(gw::dropout(gw::matmul(x + 1, weights), 0.1) - 1));
  const gw::Node train = gw::Adam().minimize(loss);
  const gw::Output scalar = gw::summary::scalar("loss", loss);
  gw::summary::histogram("weights", weights);
  const gw::Output all = gw::summary::merge_all(g);

  const TempFolder folder;
  gw::Session session(g, {.max_plans = 64});
  gw::summary::Writer writer(folder.path(), g);
  gw::Saver saver(session, folder.path());
  int64_t step = 0;
  const auto heap_after = [&](int64_t last_step) {
    while (++step < last_step) {
      // The rare sizes are more than the session keeps plans for.
      const bool is_rare = step % 500 == 0;
      const gw::Tensor batch(gw::DType::float32, {is_rare ? step / 500 % 150 + 20 : step % 16 + 1, 4});
      writer.add(session.run({{x, batch}}, is_rare ? all : scalar, train), step);
      if (step % 10'000 == 1) saver.save({.step = step}, {writer});
    }
    writer.flush();
    return heap_bytes();
  };
  const int64_t early = heap_after(100'000);
  const int64_t late = heap_after(1'000'001);
  std::printf("heap: %.2f MB after 100,000 steps, %.2f MB after 1,000,000\n", 1e-6 * early, 1e-6 * late);
  // The smallest allocation, lost in each step, would make 28 MB.
  CHECK(late - early < 2'000'000);
}

TEST_CASE("a million requests of mixed shapes from four threads hold memory flat") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, gw::any, 4});
  const gw::Output y = gw::softmax(gw::reduce_mean(gw::Dense(8, {.activation = gw::relu})(x), 1));
  const gw::Graph frozen = [&, session = gw::Session(g)]() mutable { return gw::freeze(session, {y}); }();
  const gw::Output input = frozen.inputs()[0].tensor, output = frozen.outputs()[0].tensor;
  gw::Session session(frozen, {.max_plans = 64});
  const auto heap_after = [&](int64_t requests) {
    std::vector<std::jthread> callers(4);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int64_t request = 0; request < requests / 4; ++request) {
          // The rare shapes are more than the session keeps plans for, and some need a large arena.
          const int64_t length = request % 997 == 0 ? request / 997 % 200 * 40 + 9 : request % 8 + 1;
          session.run({{input, gw::Tensor(gw::DType::float32, {request % 5 + 1, length, 4})}}, output);
        }
      });
    }
    callers.clear();
    return heap_bytes(false);
  };
  const int64_t early = heap_after(200'000), late = heap_after(1'000'000);
  std::printf("heap: %.2f MB after 200,000 requests, %.2f MB after 1,000,000 more\n", 1e-6 * early,
              1e-6 * late);
  // The smallest allocation, lost in each request, would make 32 MB.
  CHECK(late - early < 4'000'000);
}
