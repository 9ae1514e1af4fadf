// Where the fuzzer samples, this test is exhaustive: each kind of integer that an op reads gets each edge
// value.
#include <set>

#include "graph/tensorflow/attr_proto.h"
#include "graphs.h"
#include "testing.h"
#include "wire/tensor_proto.h"

namespace {

using gw::proto::MetaGraphDef;
using gw::proto::NodeDef;

constexpr std::array<int64_t, 10> edges{0,         -1,        -7,       70,        1 << 20,
                                        INT32_MAX, INT32_MIN, 1L << 32, INT64_MAX, INT64_MIN};

class Sweep {
 public:
  /// It takes every second kind.
  explicit Sweep(size_t half) : half_(half) {}

  void try_graph(const std::string& seed) {
    if (!graph_.ParseFromString(seed)) return;
    for (NodeDef& node : *graph_.mutable_graph_def()->mutable_node()) {
      for (const gw::proto::AttrEntry& attr : node.attr()) try_attr(node, attr.key());
      for (int input = 0; input < node.input_size(); ++input) {
        if (NodeDef* source = find(node.input(input)))
          try_source(node.op() + ':' + std::to_string(input), *source);
      }
    }
  }

  int tried = 0;

 private:
  NodeDef* find(const std::string& name) {
    for (NodeDef& node : *graph_.mutable_graph_def()->mutable_node()) {
      if (node.name() == name) return &node;
    }
    return nullptr;
  }

  /// Once for each `kind`, calls `change` with each edge value for each of `count` places, and reads the
  /// result.
  template <class Change>
  void vary(const std::string& kind, NodeDef& node, const std::string& key, size_t count,
            const Change& change) {
    if (!kinds_.insert(kind + '/' + std::to_string(count)).second || kinds_.size() % 2 != half_) return;
    auto& attrs = *node.mutable_attr();
    gw::proto::AttrValue& value = *std::find_if(attrs.begin(), attrs.end(), [&](const auto& attr) {
                                     return attr.key() == key;
                                   })->mutable_value();
    const gw::proto::AttrValue original = value;
    for (size_t place = 0; place < count; ++place) {
      for (const int64_t edge : edges) {
        CAPTURE(kind, place, edge);
        change(value, static_cast<int>(place), edge);
        read(graph_);
        // What is known early is checked by other code than what is known only in a run.
        MetaGraphDef vague = graph_;
        fuzz::hide_shapes(*vague.mutable_graph_def());
        read(vague);
        value = original;
      }
    }
  }

  void try_attr(NodeDef& node, const std::string& key) {
    const gw::proto::AttrValue& value = gw::attr_of(node, key);
    const std::string kind = node.op() + '.' + key;
    if (value.has_i()) vary(kind, node, key, 1, [](auto& attr, int, int64_t edge) { attr.set_i(edge); });
    vary(kind, node, key, value.list().i_size(),
         [](auto& attr, int place, int64_t edge) { attr.mutable_list()->set_i(place, edge); });
  }

  void try_source(const std::string& kind, NodeDef& source) {
    if (source.op() == "Placeholder") {
      const int rank = gw::attr_of(source, "shape").shape().dim_size();
      vary(kind + " dimension", source, "shape", rank, [](auto& attr, int axis, int64_t edge) {
        attr.mutable_shape()->mutable_dim(axis)->set_size(edge);
      });
      vary(kind + " rank", source, "shape", 1, [](auto& attr, int, int64_t edge) {
        attr.mutable_shape()->clear_dim();
        const int64_t new_rank = edge == 70 ? edge : std::ranges::find(edges, edge) - edges.begin();
        for (int axis = 0; axis < new_rank; ++axis)
          attr.mutable_shape()->add_dim()->set_size(axis < 2 ? 2 : 1);
      });
    }
    if (source.op() != "Const") return;
    int64_t repeated_bytes = 0;
    const gw::Tensor given = gw::decode_tensor(gw::attr_of(source, "value").tensor(), repeated_bytes);
    if (given.dtype() != gw::DType::int32 && given.dtype() != gw::DType::int64) return;
    vary(kind + " entry", source, "value", std::min<int64_t>(given.size(), 4),
         [&](auto& attr, int place, int64_t edge) {
           gw::Tensor wide = given.cast(gw::DType::int64).clone();
           wide.values<int64_t>()[place] = edge;
           const bool is_wide = edge > INT32_MAX || edge < INT32_MIN;
           attr.Clear();
           gw::encode_tensor(is_wide ? wide : wide.cast(given.dtype()), *attr.mutable_tensor());
         });
  }

  void read(const MetaGraphDef& graph) {
    ++tried;
    CHECK_NOTHROW(fuzz::succeeds([&] { fuzz::graph_reader.read(graph.SerializeAsString()); }));
  }

  size_t half_;
  MetaGraphDef graph_;
  std::set<std::string> kinds_;
};

void sweep_kinds(size_t half) {
  const fuzz::Files seeds = fuzz::graph_seeds();
  const TemporaryLimits limits(fuzz::limits);
  const CapturedWarnings warnings;
  Sweep sweep(half);
  for (const std::string& seed : seeds) sweep.try_graph(seed);
  CHECK(sweep.tried > 5'000);
}

}  // namespace

TEST_CASE("no op trusts an attribute, a shape or an index") { sweep_kinds(0); }
TEST_CASE("the same for the other kinds of integers", "[second]") { sweep_kinds(1); }
