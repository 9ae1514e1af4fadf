// Layers that carry a state along [batch, steps, features], for any number of steps. They give what Keras's
// give, and their variables have the names and shapes of Keras's.
#pragma once

#include <gradweave/ops/init.h>
#include <gradweave/ops/layer.h>

namespace gradweave {

struct RecurrentOptions {
  /// Gives the output of every step, [batch, steps, units], and not only that of the last.
  bool return_sequences = false;
  /// For both kernels of an LSTM or a GRU.
  Initializer initializer = init::glorot_uniform();
  /// Reads the last step first. The outputs are in the order of reading.
  bool go_backwards = false;
  /// Reads in both directions, with variables under "forward" and "backward", and joins the outputs along the
  /// last axis.
  bool bidirectional = false;
  /// Writes each step into the graph, in place of a loop. Their number must be known.
  bool unroll = false;
};

using LSTMOptions = RecurrentOptions;

struct RecurrentInputs {
  /// Bool [batch, steps]. Where it is false the state stays, and the output is the one before, or zero in a
  /// bidirectional layer.
  Output mask = {};
  /// Integers [batch]: masks the steps from there on.
  Output lengths = {};
  /// Each is [batch, width]; by default, zeros. A bidirectional layer takes the forward ones first.
  std::vector<Output> state = {};
};

struct RecurrentResult {
  Output output;
  /// After the last step that is not masked.
  std::vector<Output> state;
};

/// With a cell of your own:
///
///     gw::RNN({32}, [](const gw::Output& x, const std::vector<gw::Output>& state) {
///       return std::vector{gw::tanh(gw::Dense(32)(gw::concat({x, state[0]}, 1)))};
///     })
class RNN : public Layer {
 public:
  /// Gives the next state, whose first tensor is the step's output. Layers that it constructs keep their
  /// variables.
  using Cell = std::function<std::vector<Output>(const Output& x, const std::vector<Output>& state)>;

  RNN(std::vector<int64_t> state_widths, Cell cell, RecurrentOptions options = {},
      std::string_view name = {});

  /// Applies the layer with a mask or a state, and gives the final state too.
  RecurrentResult call(const Output& x, const RecurrentInputs& inputs = {},
                       std::optional<Mode> mode = {}) const;

 protected:
  /// A cell, and the sequence [steps, batch, ...] whose rows it gets.
  struct Steps {
    Output sequence;
    Cell cell;
  };

  RNN(std::string_view kind, std::string_view name, std::vector<int64_t> state_widths,
      RecurrentOptions options);
  Output apply(const Output& x) const override;
  /// Makes one direction's variables, and does for all of `x` [steps, batch, features] what needs no state.
  virtual Steps prepare(const Output& x) const;

  std::vector<int64_t> widths_;
  RecurrentOptions options_;

 private:
  RecurrentResult build(const Output& x, const RecurrentInputs& inputs) const;

  Cell cell_;
};

/// Its state is the output and the cell.
class LSTM : public RNN {
 public:
  explicit LSTM(int64_t units, LSTMOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;
  Steps prepare(const Output& x) const override;
};

/// The form with two biases, which Keras calls `reset_after`.
class GRU : public RNN {
 public:
  explicit GRU(int64_t units, RecurrentOptions options = {}, std::string_view name = {});

 protected:
  Steps prepare(const Output& x) const override;
};

}  // namespace gradweave
