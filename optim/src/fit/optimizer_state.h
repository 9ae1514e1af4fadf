// Each `compile` makes slots of its own, and a key that is taken gets a number. So the keys of the slots in
// use depend on how often a program has compiled, and a checkpoint has to say which they are.
#pragma once

#include "model/model_state.h"

namespace gradweave {

/// Lists the slots in use in what is to be saved.
void note_live_slots(const std::vector<Variable>& slots, Progress& progress);

/// Gives `slots` the values of the slots that were in use when `checkpoint` was made, and leaves the rest of
/// `all_slots` alone. Throws if it was made with another optimizer, or for fewer variables.
RestoreOptions pair_slots(const Graph& graph, const std::vector<Variable>& slots,
                          const std::vector<Variable>& all_slots, const Checkpoint& checkpoint);

}  // namespace gradweave
