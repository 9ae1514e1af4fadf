#include "fusion/attention/pattern.h"

#include "compute/gemm/gemm.h"
#include "fusion/match.h"

namespace gradweave {
namespace {

using plan::Program;
using plan::Step;
using plan::Value;

std::array<Factor, 2> factors_of(const Step& product) {
  const auto [flip_a, flip_b] = transposes(product.type, *product.attrs);
  return {{{product.inputs[0], flip_a}, {product.inputs[1], flip_b}}};
}

/// A product as `first second = result`.
struct Multiplication {
  Factor second;
  Factor result;
};

/// Sees the step as a product that begins with `first`, if it or its transpose is one.
std::optional<Multiplication> starting_with(const Factor& first, Step& step) {
  if (!is_product(step) || batch_shape(step.outputs[0].shape) != batch_shape(first.value.shape))
    return std::nullopt;
  const auto [a, b] = factors_of(step);
  if (a.value.same_data(b.value)) return std::nullopt;
  if (a == first) return Multiplication{b, {step.output()}};
  if (b == first.flipped()) return Multiplication{a.flipped(), {step.output(), true}};
  return std::nullopt;
}

/// The step that alone reads the value, if it is of this type and gives the same shape.
Step* next_map(const Value& value, std::string_view type) {
  Step* reader = only_reader(value, type);
  return reader && reader->outputs[0].shape == value.shape ? reader : nullptr;
}

/// Moves `value` past the multiplications and divisions by constant numbers, and returns their factor.
double skip_scaling(Value& value) {
  for (double scale = 1;;) {
    Step* division = next_map(value, "RealDiv");
    Step* step = division && division->inputs[0] == value ? division : next_map(value, "Mul");
    const Tensor number = step ? other_input(*step, value).constant() : Tensor();
    if (!number || number.size() != 1) return scale;
    scale = step == division ? scale / number.item<double>() : scale * number.item<double>();
    value = step->output();
  }
}

/// Whether the step is select(p != p, 0, something).
bool zeroes_where_nan(const Step& step, const Value& p) {
  if (!is_op(step, "SelectV2") || step.outputs[0].shape != p.shape || step.inputs[2].shape != p.shape)
    return false;
  const Step* test = computed_by(step.inputs[0], "NotEqual");
  const Tensor zero = step.inputs[1].constant();
  return test && test->inputs == std::vector{p, p} && zero && zero.size() == 1 && zero.item<double>() == 0;
}

/// For p (dp - sum(p dp)), from the step that gives p dp: dp, and the step that gives the whole.
std::optional<std::pair<Value, Step*>> softmax_gradient(const Value& p, Step& terms) {
  const Value dp = other_input(terms, p);
  Step* sum = only_reader(terms.output(), "Sum");
  if (!sum || dp.shape != p.shape || dp.step->use_counts[dp.output] != 2) return std::nullopt;
  const Dims axes = sum->inputs[1].constant().to_vector<int64_t>();
  if (axes.size() != 1 || resolve_axis(axes[0], p.shape.rank()) != p.shape.rank() - 1) return std::nullopt;
  Dims kept = p.shape.dims();
  kept.back() = 1;
  const Value sums = sum->output().as(Shape(kept));
  Step* difference = only_reader(sums, "Sub");
  if (!difference || difference->inputs != std::vector{dp, sums}) return std::nullopt;
  Step* whole = next_map(difference->output(), "Mul");
  if (!whole || other_input(*whole, difference->output()) != p) return std::nullopt;
  return std::pair(dp, whole);
}

/// From the gradient of the probabilities on to those of q and k.
bool find_score_gradients(AttentionPattern& found, const Value& p, const std::vector<Step*>& readers) {
  if (readers.size() != 2 || !is_op(*readers[0], "Mul") || !is_op(*readers[1], "Mul")) return false;
  const int first = readers[0]->position < readers[1]->position ? 0 : 1;
  const auto through = softmax_gradient(p, *readers[first]);
  if (!through || through->second != readers[1 - first]) return false;
  Value dp = through->first;
  if (found.zeroes_nan) {
    if (!zeroes_where_nan(*dp.step, p)) return false;
    dp = dp.step->inputs[2];
  }
  if (!is_product(*dp.step) || dp != dp.step->output()) return false;
  const auto [incoming, values] = factors_of(*dp.step);
  if (values != found.v.flipped() || (found.incoming.value && incoming != found.incoming)) return false;
  found.incoming = incoming;

  Value slopes = through->second->output();
  if (skip_scaling(slopes) != found.scale) return false;
  return std::ranges::all_of(Program::readers(slopes), [&](Step* reader) {
    for (const int which : {0, 1}) {
      const std::optional<Multiplication> product = starting_with({slopes, which == 1}, *reader);
      if (!product || product->second != (which == 0 ? found.k : found.q) || found.gradients[which].value)
        continue;
      found.gradients[which] = product->result;
      return true;
    }
    return false;
  });
}

}  // namespace

std::optional<AttentionPattern> AttentionPattern::find(Step& scores) {
  AttentionPattern found;
  Value logits = scores.output();
  found.scale = skip_scaling(logits);
  Step* difference = next_map(logits, "Sub");
  found.subtracts_mask = difference && difference->inputs[0] == logits;
  if (Step* add = found.subtracts_mask ? difference : next_map(logits, "AddV2")) {
    found.mask = other_input(*add, logits);
    if (found.mask.shape.rank() == 0 || found.mask.shape[-1] != logits.shape[-1]) return std::nullopt;
    logits = add->output();
  }
  Step* softmax = next_map(logits, "Softmax");
  if (!softmax) return std::nullopt;
  const auto [queries, keys] = factors_of(scores);
  found.q = queries;
  found.k = keys.flipped();

  const Value p = softmax->output();
  Value weights = p;
  std::vector<Step*> readers = Program::readers(p), others;
  const auto guard = std::ranges::find_if(
      readers, [&](const Step* reader) { return zeroes_where_nan(*reader, p) && reader->inputs[2] == p; });
  if (guard != readers.end()) {
    found.zeroes_nan = true;
    weights = (*guard)->output();
    std::ranges::copy_if(readers, std::back_inserter(others), [&](const Step* reader) {
      return reader != *guard && reader != (*guard)->inputs[0].step;
    });
    readers = Program::readers(weights);
  }
  for (Step* reader : readers) {
    const std::optional<Multiplication> mixed = starting_with({weights}, *reader);
    const std::optional<Multiplication> back = starting_with({weights, true}, *reader);
    if (mixed && !found.result.value) {
      found.v = mixed->second;
      found.result = mixed->result;
    } else if (back && !found.incoming.value) {
      found.incoming = back->second;
      found.gradients[2] = back->result;
    } else if (found.zeroes_nan) {
      return std::nullopt;
    } else {
      others.push_back(reader);
    }
  }
  if (!found.result.value || (!others.empty() && !find_score_gradients(found, p, others)))
    return std::nullopt;
  if (found.incoming.value && found.incoming.width() != found.v.width()) return std::nullopt;

  // One kernel gives all gradients, so none of its inputs may follow from one of them.
  const int latest =
      std::max(found.v.value.step->position, found.incoming.value ? found.incoming.value.step->position : 0);
  for (const Factor& gradient : found.gradients) {
    if (gradient.value && gradient.value.step->position <= latest) return std::nullopt;
  }
  return found;
}

}  // namespace gradweave
