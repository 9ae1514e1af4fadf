// The writes that TensorFlow's optimizers make. They sum the gradients of a repeated row first, so the
// indices of a sparse update are distinct.
#include "graph/tensorflow/lowerings/lowerings.h"

namespace gradweave::tf {
namespace {

/// Reads and changes the rows at `indices`, or without any the whole variables. The first input is the
/// variable.
class Update {
 public:
  Update(const Call& call, size_t indices)
      : call_(call), indices_(call.type.starts_with("Sparse") ? call[indices] : Output()) {}

  Output read(size_t input) const { return indices_ ? gather(call_[input], indices_) : call_[input]; }
  /// Returns the new rows.
  Output add(size_t input, const Output& change) {
    writes_.push_back(write("Add", input, change).node());
    return read(input) + change;
  }
  Outputs finish(const Output& step) {
    const Output done = write("Sub", 0, step);
    const Scope after = call_.graph.control_dependencies(writes_);
    return {identity(done)};
  }

 private:
  Output write(const std::string& how, size_t input, const Output& change) const {
    return indices_ ? op("Scatter" + how, {call_[input], indices_, change})
                    : op("Assign" + how, {call_[input], change});
  }

  const Call& call_;
  Output indices_;
  std::vector<Node> writes_;
};

Outputs update_by_adagrad(const Call& c) {
  const bool has_epsilon = c.type.ends_with("V2");
  const Output& gradient = c[has_epsilon ? 4 : 3];
  Update update(c, has_epsilon ? 5 : 4);
  const Output root =
      sqrt(c.attrs.get("update_slots", true) ? update.add(1, square(gradient)) : update.read(1));
  return update.finish(c[2] * gradient / (has_epsilon ? root + c[3] : root));
}

Outputs update_by_momentum(const Call& c) {
  Update update(c, 4);
  // Keras keeps the velocity with the rate in it, and with the sign of the step.
  const bool is_keras = c.type.ends_with("KerasMomentum");
  const Output &momentum = c.inputs.back(), push = is_keras ? -c[2] * c[3] : c[3];
  const Output velocity = update.add(1, update.read(1) * (momentum - 1) + push);
  const Output step = c.attrs.get("use_nesterov", false) ? velocity * momentum + push : velocity;
  return update.finish(is_keras ? -step : step * c[2]);
}

Outputs update_by_rms(const Call& c) {
  Update update(c, 8);
  const Output mean_square = update.add(1, (square(c[7]) - update.read(1)) * (1 - c[4]));
  return update.finish(update.add(2, update.read(2) * (c[5] - 1) + c[3] * c[7] * rsqrt(mean_square + c[6])));
}

/// With one number for all.
Outputs replace_rows(const Call& c) {
  return {op("ScatterUpdate", {c[0], c[1], broadcast_to(c[2], shape_of(gather(c[0], c[1])))})};
}

}  // namespace

Family update_lowerings() {
  return {
      {"ScatterUpdate", replace_rows},
      {"ApplyAdagradV2", update_by_adagrad},
      {"SparseApplyAdagrad", update_by_adagrad},
      {"SparseApplyAdagradV2", update_by_adagrad},
      {"ApplyKerasMomentum", update_by_momentum},
      {"SparseApplyMomentum", update_by_momentum},
      {"SparseApplyKerasMomentum", update_by_momentum},
      {"SparseApplyRMSProp", update_by_rms},
  };
}

}  // namespace gradweave::tf
