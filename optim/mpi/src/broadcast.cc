// Each `share` leaves its argument as it is on rank 0, and overwrites it on the other ranks.
#include "broadcast.h"

#include <gradweave/core/op.h>

#include "communicator.h"
#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/session_access.h"

namespace gradweave::mpi {
namespace {

/// Rank r takes the draws of a random stream from r times this on, so no two ranks ever take the same.
constexpr uint64_t draws_per_rank = uint64_t{1} << 40;

template <class T>
requires std::is_scalar_v<T>
void share(T& value) { copy_from_rank_0(&value, sizeof(value)); }

template <class List>
void share_list(List& list) {
  size_t size = list.size();
  share(size);
  list.resize(size);
  copy_from_rank_0(list.data(), size * sizeof(list[0]));
}

void share(std::string& text) { share_list(text); }

/// For a tensor that has its dtype and shape on every rank.
void share_elements(Tensor tensor) {
  if (tensor.dtype() != DType::string) return copy_from_rank_0(tensor.data(), tensor.byte_size());
  for (std::string& text : tensor.values<std::string>()) share(text);
}

void share(Tensor& tensor) {
  const bool sends = own_rank() == 0;
  DType dtype = sends ? tensor.dtype() : DType::unknown;
  std::vector<int64_t> dims = sends ? tensor.shape().dims() : std::vector<int64_t>();
  share(dtype);
  share_list(dims);
  if (!sends) tensor = Tensor(dtype, Shape(std::move(dims)));
  share_elements(tensor);
}

template <class Key, class Value>
void share(std::map<Key, Value>& map) {
  std::vector<std::pair<Key, Value>> entries(map.begin(), map.end());
  size_t size = entries.size();
  share(size);
  entries.resize(size);
  for (auto& [key, value] : entries) {
    share(key);
    share(value);
  }
  map = {entries.begin(), entries.end()};
}

uint64_t signature_of(const std::vector<Variable>& variables) {
  uint64_t signature = 0;
  for (const Variable& variable : variables) {
    signature = mix_hash(
        signature, hash_text(fmt::format("{} {} {}", variable.key(), variable.dtype(), variable.shape())));
  }
  return signature;
}

/// A checkpoint then needs only rank 0's counters, whatever the number of ranks.
void set_own_counters(const Graph& graph, RandomCounters of_rank_0, RandomCounters& own) {
  for (const Node& node : graph.nodes()) {
    if (node.op().kind != OpKind::random) continue;
    const uint64_t stream = stream_key(node.attrs());
    own[stream] = of_rank_0[stream] + own_rank() * draws_per_rank;
  }
}

}  // namespace

Progress broadcast(Session& session, Progress progress) {
  const Graph graph = session.graph();
  const std::vector<Variable> variables = graph.variables();
  const auto share_session = [&](std::span<const Tensor> values, RandomCounters& counters) {
    for (const Tensor& value : values) share_elements(value);
    share(counters);
  };
  // Whatever can fail on rank 0 does so before the ranks meet: after that, the others wait for its data.
  if (own_rank() == 0) {
    for (const auto& [name, tensor] : progress.tensors) {
      if (!tensor) fail("cannot broadcast the progress: '{}' is an empty Tensor", name);
    }
    read_session(session, variables, [&](std::span<const Tensor> values, RandomCounters counters) {
      meet(Purpose::broadcast, signature_of(variables));
      share_session(values, counters);
    });
  } else {
    write_session(session, variables, [&](std::span<Tensor> values, RandomCounters& own) {
      meet(Purpose::broadcast, signature_of(variables));
      RandomCounters of_rank_0;
      share_session(values, of_rank_0);
      set_own_counters(graph, std::move(of_rank_0), own);
    });
  }
  share(progress.step);
  share(progress.numbers);
  share(progress.tensors);
  return progress;
}

}  // namespace gradweave::mpi
