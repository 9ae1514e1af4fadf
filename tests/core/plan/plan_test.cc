// What the planner and its cache promise: no repeated work, bounded memory, and no recursion.
#include <random>

#include "plan/arena_layout.h"
#include "small_ops.h"
#include "testing.h"

using namespace small;
using gw::Session;
using gw::Tensor;

namespace {

/// How often `action` sets up the kernel of `plus`, and how often it runs it.
std::pair<int, int> work_of(const std::function<void()>& action) {
  plus_counts.prepared = plus_counts.ran = 0;
  action();
  return {plus_counts.prepared, plus_counts.ran};
}

}  // namespace

// The sanitizers have an operator new of their own.
#ifndef GRADWEAVE_SANITIZED
static thread_local int64_t allocations = 0;

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

TEST_CASE("a repeated run that returns nothing allocates nothing") {
  const Graph g;
  const Output x = placeholder(g, "x", {});
  const gw::Node step = increment(scalar_variable(g, "v", 0), plus(x, x)).node();
  const gw::Feeds feeds{{x, 1}};
  Session session(g);
  const auto allocations_of_a_run = [&] {
    allocations = 0;
    session.run(feeds, step);
    return allocations;
  };
  CHECK(allocations_of_a_run() > 0);
  CHECK(allocations_of_a_run() == 0);
}
#endif

TEST_CASE("a plan is made once for each feed shape, and the least recently used goes first") {
  const Graph g;
  const Output x = placeholder(g, "x", {gw::any});
  const Output sum = plus(x, x);
  Session session(g, {.max_plans = 2});
  std::vector<int> planned;
  for (const int size : {1, 1, 2, 1, 3, 1, 2}) {
    planned.push_back(work_of([&] { session.run({{x, vector(Floats(size))}}, sum); }).first);
  }
  CHECK(planned == std::vector{1, 0, 1, 0, 1, 0, 1});
}

TEST_CASE("a fed value that decides a shape is part of the plan's key") {
  const Graph g;
  const Output shape = placeholder(g, "shape", {1}, gw::DType::int32);
  const Output filled = ones(identity(shape));
  CHECK(filled.shape() == gw::Shape{gw::any});
  Session session(g);
  int32_t size = 0;
  for (const int32_t next : {2, 3, 2, 0}) {
    size = next;
    CHECK(session.run({{shape, Tensor::borrow({1}, &size)}}, filled).to_vector<float>() == Floats(size, 1));
  }
}

TEST_CASE("a shape that a variable decides follows the variable") {
  const Graph g;
  const Variable shape = variable(
      g, "shape", {1},
      [](const Graph& in, const gw::Shape&, gw::DType) { return constant(in, Tensor::of<int>({1}, {2})); },
      {.dtype = gw::DType::int32});
  const Output filled = ones(shape);
  Session session(g);
  CHECK(session.run(filled).shape() == gw::Shape{2});
  session.set_value(shape, Tensor::of<int>({1}, {5}));
  CHECK(session.run(filled).shape() == gw::Shape{5});
}

TEST_CASE("constants are folded, duplicates merged and needless nodes left out") {
  const Graph g;
  const Output x = placeholder(g, "x", {});
  const Output three = plus(number(g, 1), number(g, 2));
  const Output total = plus(plus(x, three), plus(x, number(g, 3)));
  plus(total, total, "unused");
  for (const bool rewrite : {true, false}) {
    Session session(g, {.rewrite = rewrite});
    CHECK(session.run({{x, 1}}, total).item<float>() == 8);
    CHECK(work_of([&] { session.run({{x, 2}}, total); }) == std::pair(0, rewrite ? 2 : 3));
  }
}

TEST_CASE("a node with state runs once in each run: never folded, merged or dropped") {
  const Graph g;
  int calls = 0;
  const std::function<void(const gw::Buffers&)> count = [&](const gw::Buffers&) { ++calls; };
  const Output one = number(g, 1);
  const Output first = call(one, count, gw::OpKind::stateful);
  const Output second = call(one, count, gw::OpKind::stateful);
  const gw::Scope after = g.control_dependencies({first.node(), second.node()});
  const Output result = identity(one);
  Session session(g);
  session.run(result);
  session.run(result);
  CHECK(calls == 4);
}

TEST_CASE("a node added in every turn of a loop works, in bounded plan memory") {
  const Graph g;
  const Variable v = scalar_variable(g, "v", 0);
  Session session(g, {.max_plans = 8});
  for (int turn = 0; turn < 300; ++turn) session.run(assign(v, plus(v, number(g, 1))));
  CHECK(session.value(v).item<float>() == 300);
  CHECK(plus_counts.alive() == 8);
}

TEST_CASE("a chain of 100,000 nodes is built, run and destroyed") {
  const Graph g;
  const Output x = placeholder(g, "x", {});
  Output end = x;
  for (int link = 0; link < 50'000; ++link) end = identity(plus(end, x));
  CHECK(Session(g).run({{x, 1}}, end).item<float>() == 50'001);
}

TEST_CASE("the arena's blocks are aligned, never overlap and are used again") {
  using Block = gw::plan::ArenaLayout::Block;
  gw::plan::ArenaLayout arena;
  std::vector<Block> held;
  std::mt19937 random(1);
  bool sound = true;
  for (int turn = 0; turn < 5000; ++turn) {
    if (held.size() > random() % 20) {
      std::swap(held[random() % held.size()], held.back());
      arena.give_back(held.back());
      held.pop_back();
      continue;
    }
    const auto bytes = static_cast<int64_t>(1 + random() % 1000);
    const Block block = arena.take(bytes);
    sound &= block.offset % 64 == 0 && block.bytes >= bytes && block.offset + block.bytes <= arena.size();
    for (const Block& other : held) {
      sound &= block.offset >= other.offset + other.bytes || other.offset >= block.offset + block.bytes;
    }
    held.push_back(block);
  }
  CHECK(sound);
  CHECK(arena.size() <= 20 * 1024);
}
