#include <random>

#include "core/session_access.h"
#include "core/structural_ops.h"
#include "small_ops.h"
#include "testing.h"

using namespace small;
using gw::Session;
using gw::Tensor;

TEST_CASE("two variables assigned to each other swap") {
  const Graph g;
  const Variable a = scalar_variable(g, "a", 1);
  const Variable b = scalar_variable(g, "b", 2);
  Session session(g);
  session.run(assign(a, b), assign(b, a));
  CHECK(session.value(a).item<float>() == 2);
  CHECK(session.value(b).item<float>() == 1);
}

TEST_CASE("a node sees just the writes that it depends on") {
  const Graph g;
  const Variable v = scalar_variable(g, "v", 1);
  const Output step = increment(v, v);
  const Output mixed = plus(identity(plus(v, v)), step);
  const gw::Scope after = g.control_dependencies({step.node()});
  const auto [before, written, seen, sum] = Session(g).run(v, step, identity(v), mixed);
  CHECK(before.item<float>() == 1);
  CHECK(written.item<float>() == 2);
  CHECK(seen.item<float>() == 2);
  CHECK(sum.item<float>() == 4);
}

TEST_CASE("unordered writes apply in the order in which they were made") {
  const Graph g;
  const Variable v = scalar_variable(g, "v", 0);
  const Output set = assign(v, 10);
  const Output add = increment(v, number(g, 1));
  const auto [added, assigned] = Session(g).run(add, set);
  CHECK(assigned.item<float>() == 10);
  CHECK(added.item<float>() == 11);
}

TEST_CASE("a run that fails on its input has written nothing") {
  const Graph g;
  const Output x = placeholder(g, "x", {});
  const Variable v = scalar_variable(g, "v", 5);
  const Output step = increment(v, number(g, 1));
  const gw::Node both = gw::group({step.node(), non_negative(x).node()});
  Session session(g);
  CHECK(error_of([&] {
          session.run({{x, -1}}, both);
        }) == "NonNegative 'NonNegative': element 0 is negative");
  CHECK(session.value(v).item<float>() == 5);
  session.run({{x, 1}}, both);
  CHECK(session.value(v).item<float>() == 6);
}

TEST_CASE("each session has values of its own, and copies of a session share theirs") {
  const Graph g;
  const Variable v = scalar_variable(g, "v", 1);
  Session first(g);
  Session copy = first;
  Tensor given = Tensor::scalar(2.0F);
  first.set_value(v, given);
  given.values<float>()[0] = 3;
  CHECK(copy.run(v).item<float>() == 2);
  CHECK(Session(g).run(v).item<float>() == 1);
  first.run(v.initializer());
  CHECK(first.value(v).item<float>() == 1);
  CHECK_THAT(error_of([&] { first.set_value(v, vector({1})); }), says("'v' is float32 [], but the value is"));
  CHECK_THAT(error_of([&] { Session(Graph()).value(v); }), says("belongs to another graph"));
  CHECK_THAT(error_of([&] { first.run({{v.ref(), 1}}, assign(v, 2)); }), says("a variable that is fed"));
}

TEST_CASE("a variable made from another starts as that one did, even if training comes first") {
  const Graph g;
  const Variable online = scalar_variable(g, "online", 1);
  const Variable target =
      variable(g, "target", {}, [&](const Graph&, const gw::Shape&, gw::DType) { return Output(online); });
  Session session(g);
  session.run(increment(online, online));
  CHECK(session.run(target).item<float>() == 1);
  CHECK(session.run(scalar_variable(g, "late", 7)).item<float>() == 7);
  CHECK(session.run(online).item<float>() == 2);
}

TEST_CASE("an imported variable cannot be read until it has a value") {
  const Graph g;
  const Variable built = scalar_variable(g, "built", 1);
  const gw::Node storage = g.add(built.ref().node().op(), {}, built.ref().node().attrs(), "imported");
  const Variable imported = gw::declare_variable({.storage = storage, .read = storage.output()});
  Session session(g);
  session.run(increment(built, built));
  CHECK_THAT(error_of([&] { session.run(imported); }), says("'imported' has no value"));
  CHECK_THAT(error_of([&] { session.run(increment(imported, built)); }), says("'imported' has no value"));
  CHECK_THAT(error_of([&] { session.value(imported); }), says("'imported' has no value"));
  session.run(assign(imported, built));
  CHECK(session.run(imported).item<float>() == 2);
}

TEST_CASE("variables and random counters carry over to another session") {
  const Graph g;
  const Variable v = scalar_variable(g, "v", 1);
  const Output draw = stream(g);
  Session first(g);
  Session second(g);
  first.run(increment(v, v), draw);
  read_session(first, {v}, [&](std::span<const Tensor> saved, const gw::RandomCounters& saved_counters) {
    write_session(second, {v}, [&](std::span<Tensor> values, gw::RandomCounters& counters) {
      values[0].values<float>()[0] = saved[0].item<float>();
      for (const auto& [key, count] : saved_counters) counters[key] = count;
    });
  });
  CHECK(second.run(v).item<float>() == 2);
  CHECK(second.run(draw).to_vector<int64_t>() == first.run(draw).to_vector<int64_t>());
}

namespace {

/// A random graph of sums and writes, beside the values that the rule for versions gives it.
class Model {
 public:
  explicit Model(unsigned seed) : random_(seed) {
    for (int index = 0; index < 3; ++index) {
      variables.push_back(scalar_variable(graph, "v" + std::to_string(index), current[index]));
    }
    for (int count = 0; count < 14; ++count) add_node();
  }

  struct Entry {
    Output tensor;
    float value = 0;
    /// For each variable, the last entry among this one and its ancestors that writes it, or -1.
    std::array<int, 3> writes{-1, -1, -1};
  };

  Graph graph;
  std::vector<Variable> variables;
  std::vector<Entry> entries;
  std::array<float, 3> current = initial;

 private:
  static constexpr std::array<float, 3> initial{1, 10, 100};

  const Entry& inherit_from_any(Entry& entry) {
    const Entry& parent = entries[random_() % entries.size()];
    for (int index = 0; index < 3; ++index)
      entry.writes[index] = std::max(entry.writes[index], parent.writes[index]);
    return parent;
  }

  void add_node() {
    Entry entry;
    std::vector<gw::Node> controls;
    if (!entries.empty() && random_() % 3 == 0) controls.push_back(inherit_from_any(entry).tensor.node());
    const gw::Scope after = graph.control_dependencies(controls);
    const Entry* other = entries.empty() || random_() % 3 == 0 ? nullptr : &inherit_from_any(entry);
    const auto read = [&](size_t index) {
      return entry.writes[index] < 0 ? initial[index] : entries[entry.writes[index]].value;
    };

    // The operand is a variable, a write (which stands for its variable), or a sum.
    const size_t source = random_() % 3;
    const Output operand = other ? other->tensor : variables[source];
    float value = other ? other->value : read(source);
    for (size_t index = 0; other && index < 3; ++index) {
      if (other->writes[index] == other - entries.data()) value = read(index);
    }

    const size_t target = random_() % 3;
    if (const auto kind = random_() % 4; kind < 2) {
      entry.tensor = plus(operand, variables[target]);
      entry.value = value + read(target);
    } else {
      entry.tensor = kind == 2 ? assign(variables[target], operand) : increment(variables[target], operand);
      entry.value = current[target] = kind == 2 ? value : current[target] + value;
      entry.writes[target] = static_cast<int>(entries.size());
    }
    entries.push_back(entry);
  }

  std::mt19937 random_;
};

}  // namespace

TEST_CASE("random graphs of reads and writes follow the rule for versions") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    const Model model(seed);
    std::vector<Output> fetches;
    Floats expected;
    for (const Model::Entry& entry : model.entries) {
      fetches.push_back(entry.tensor);
      expected.push_back(entry.value);
    }
    expected.insert(expected.end(), model.current.begin(), model.current.end());

    Session session(model.graph, {.rewrite = seed % 2 == 0});
    Floats actual;
    for (const Tensor& result : session.run(fetches)) actual.push_back(result.item<float>());
    for (const Variable& variable : model.variables) actual.push_back(session.value(variable).item<float>());
    CAPTURE(seed);
    REQUIRE(actual == expected);
  }
}
