// What a model's outputs stand for: logits or probabilities.
#pragma once

#include <gradweave/optim/objectives.h>

namespace gradweave {

enum class Scale {
  logits,
  probabilities,
  /// Made of probabilities and never negative, but not bound by 1.
  doubtful,
};

/// The predictions, with what the loss knows of them written into the graph, where metrics find it.
Output declared(const Output& predictions, const Loss& loss);
bool is_declared_binary(const Output& predictions);

/// As declared, or else by the bounds that the graph puts on the values.
Scale scale_of(const Output& predictions);

/// The node that makes the values, behind any Identity.
Node last_op(Output predictions);
/// Whether the predictions are only the results of ops of this type, rearranged.
bool is_rearranged(const Output& predictions, std::string_view squashing);

/// What a "Softmax" or a "Sigmoid" would turn into these probabilities.
Output logits_of(const Output& probabilities, std::string_view squashing);

}  // namespace gradweave
