// A session's state in place, so that checkpoints need no second copy of the variables.
#pragma once

#include <gradweave/core/session.h>

#include <map>

#include "core/arithmetic.h"

namespace gradweave {

/// The key of the stream that a random node with these attributes draws from.
inline uint64_t stream_key(const Attrs& attrs) {
  return mix_hash(attrs.get<int64_t>("seed", 0), attrs.get<int64_t>("seed2", 0));
}

/// For each random stream's key, the number of runs that have drawn from it.
using RandomCounters = std::map<uint64_t, uint64_t>;

/// Calls `read` with the variables' own storage, initialising first where that is due. No run writes
/// meanwhile. `read` must not keep the tensors or call the session.
void read_session(Session& session, const std::vector<Variable>& variables,
                  const std::function<void(std::span<const Tensor>, const RandomCounters&)>& read);

/// Calls `write` to fill the variables' own storage and change the counters, while nothing runs. Afterwards
/// the variables count as initialised. If `write` throws, what it has written so far stays. Plans hold the
/// counters' addresses: set them, but erase none.
void write_session(Session& session, const std::vector<Variable>& variables,
                   const std::function<void(std::span<Tensor>, RandomCounters&)>& write);

}  // namespace gradweave
