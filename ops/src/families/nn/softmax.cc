// Softmax and its logarithm.
#include "compute/softmax.h"
#include "families/families.h"
#include "families/nn/softmax.h"
#include "support/shape_rules.h"

namespace gradweave {
namespace {

Infos infer_softmax(const OpContext& context) {
  require_least_rank(context.shape(0), 1, "the logits");
  return infer_like_input(context);
}

}  // namespace

Family softmax_ops() {
  static constexpr OpDef ops[] = {
      {.type = "Softmax",
       .inputs = "T:float",
       .infer = infer_softmax,
       .prepare = prepare_softmax,
       .gradient = [](Context c) { return through_softmax(c.output(), c.gradient()); }},
      {.type = "LogSoftmax",
       .inputs = "T:float",
       .infer = infer_softmax,
       .prepare = prepare_log_softmax,
       .gradient = [](Context c) { return c.gradient() - exp(c.output()) * row_sums(c.gradient()); }},
  };
  return ops;
}

Output softmax(const Output& logits, std::string_view name) { return make("Softmax", {logits}, {}, name); }
Output log_softmax(const Output& logits, std::string_view name) {
  return make("LogSoftmax", {logits}, {}, name);
}

}  // namespace gradweave
