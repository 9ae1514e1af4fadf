// The inputs and outputs of the two ops of OpKind::control.
//
//     Branch   condition | captures | results if true, results if false
//     Loop     steps, go, states, sequences | captures | arguments, go, next states, rows
//
// A body is a part of the same graph: all that lies between its captures and arguments, and its results. The
// session runs it as it runs any request, with those tensors fed and these fetched. A loop has an argument
// for each state and each sequence. Its outputs are the last states, the rows stacked, the states before each
// step stacked, and the number of steps. Only what the run reads is stacked.
//
// The last rows may be saved ones: tensors of the body that a gradient would rather not compute again. Its
// loop has those very tensors for arguments.
#pragma once

#include <gradweave/core/attrs.h>

namespace gradweave {

/// The placeholder for a state, or for a row of a sequence.
inline constexpr std::string_view loop_argument_type = "LoopArgument";

/// Each member is the place of the first such input.
struct ControlLayout {
  /// Throws if the attributes do not fit that many inputs.
  ControlLayout(std::string_view type, const Attrs& attrs, size_t input_count);

  size_t state_count() const { return sequences - states; }
  size_t row_count() const { return end - results - 1 - state_count(); }

  bool is_loop;
  size_t states;
  size_t sequences;
  size_t captures;
  size_t arguments;
  size_t results;
  size_t saved;
  size_t end;
};

}  // namespace gradweave
