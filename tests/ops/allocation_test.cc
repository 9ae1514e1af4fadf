#include <gradweave/optim/optimizer.h>

#include <atomic>
#include <cstdlib>

#include "compute/compare.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes == 0 ? 1 : bytes)) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes == 0 ? 1 : bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

TEST_CASE("a repeated training step allocates nothing but its results") {
  const gw::Graph graph;
  const auto weights = [&](const char* name, const gw::Shape& shape) {
    return gw::variable(graph, name, shape, gw::init::he_normal());
  };
  const gw::Output x = gw::placeholder(graph, "x", {gw::any, 12, 12, 2});
  const gw::Output labels = gw::placeholder(graph, "labels", {gw::any}, gw::DType::int32);
  gw::Output y = gw::relu(gw::conv2d(x, weights("first", {3, 3, 2, 32})) + weights("bias", {32}));
  y = gw::batch_norm(y, weights("scale", {32}), weights("offset", {32})).output;
  y = gw::max_pool(gw::relu(gw::conv2d(y, weights("second", {3, 3, 32, 32}))));
  y = gw::matmul(gw::dropout(gw::reshape(y, {-1, 6 * 6 * 32}), 0.5), weights("last", {6 * 6 * 32, 10}));
  const gw::Output loss = gw::reduce_mean(gw::sparse_softmax_cross_entropy(y, labels));
  const gw::Node train = gw::Adam().minimize(loss);
  const gw::Feeds feeds{{x, Dice(1).tensor({16, 12, 12, 2})}, {labels, gw::Tensor(gw::DType::int32, {16})}};

  gw::Session session(graph, {.threads = 2});
  const auto allocations_of = [](const auto& action) {
    action();
    const int64_t before = allocations;
    action();
    return allocations - before;
  };
  const int64_t for_one_result = allocations_of([] { gw::Tensor::scalar(1.0F); });
  CHECK(for_one_result > 0);
  CHECK(allocations_of([&] { session.run(feeds, train); }) == 0);
  CHECK(allocations_of([&] { session.run(feeds, loss, train); }) == for_one_result);
}
