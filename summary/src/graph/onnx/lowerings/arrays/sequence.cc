// Sequences of a length that is known at import, and optional values that are known to be there or not.
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

const Outputs& sequence_at(Call& c, size_t input) {
  const std::optional<Outputs>& sequence = c.value(input).sequence;
  if (!sequence) fail("input {} must be a sequence that the model itself makes", input);
  return *sequence;
}

/// `past` is 1 where the place may lie behind the last.
ptrdiff_t position_in(Call& c, size_t input, int past) {
  const int64_t count = std::ssize(sequence_at(c, 0));
  const std::optional<double> given = c.has(input) ? known_number(c[input]) : count - 1 + past;
  if (!given) fail("the position must be a constant");
  if (!(*given >= static_cast<double>(-count) && *given < static_cast<double>(count + past)))
    fail("there is no position {} among {}", *given, count);
  return static_cast<ptrdiff_t>(*given) + (*given < 0 ? count : 0);
}

Results change_sequence(Call& c) {
  Outputs tensors = sequence_at(c, 0);
  // Each change makes a copy.
  constexpr size_t longest = 4096;
  if (tensors.size() > longest) fail("a sequence may have at most {} tensors", longest);
  if (c.type == "SequenceInsert") {
    tensors.insert(tensors.begin() + position_in(c, 2, 1), c[1]);
  } else {
    tensors.erase(tensors.begin() + position_in(c, 1, 0));
  }
  return Value{.sequence = tensors};
}

Results split_to_sequence(Call& c) {
  const Output x = c[0];
  const int axis = axis_in(c.integer("axis", 0), rank_of(x));
  const bool keeps = c.flag("keepdims", true);
  if (!c.has(1) && !keeps) return Value{.sequence = unstack(x, axis)};
  Output sizes = c.has(1) ? cast(c[1], DType::int64) : whole(c.graph, 1);
  if (rank_of(sizes) == 0) {
    if (!known(sizes) || (*known(sizes))[0] < 1) fail("the size of the parts must be a positive constant");
    const int64_t size = known_size(x, axis), part = (*known(sizes))[0];
    Dims parts(checked_count("the number of parts", size / part, 0), part);
    if (size % part != 0) parts.push_back(size % part);
    sizes = wholes(c.graph, parts);
  }
  return Value{.sequence = node_of("SplitV", {x, sizes, Operand(axis).in(c.graph, DType::int32)},
                                   {{"num_split", known_size(sizes, 0)}})
                               .outputs()};
}

Results join_sequence(Call& c) {
  const int axis = c.axis(0);
  return c.flag("new_axis") ? stack(sequence_at(c, 0), axis) : concat(sequence_at(c, 0), axis);
}

Results empty_sequence(Call& c) {
  c.ignore({"dtype"});
  return Value{.sequence = Outputs()};
}

Results has_element(Call& c) {
  if (c.has(0) && c.value(0).tensor && c[0].dtype() == DType::unknown)
    fail("gradweave has no optional inputs");
  return constant(c.graph, Tensor::scalar(c.has(0)));
}

}  // namespace

Family sequence_lowerings() {
  return {
      {"SequenceConstruct", [](Call& c) -> Results { return Value{.sequence = c.all()}; }},
      {"SequenceEmpty", empty_sequence},
      {"SequenceInsert", change_sequence},
      {"SequenceErase", change_sequence},
      {"SequenceAt", [](Call& c) -> Results { return sequence_at(c, 0)[position_in(c, 1, 0)]; }},
      {"SequenceLength", [](Call& c) -> Results { return whole(c.graph, std::ssize(sequence_at(c, 0))); }},
      {"SplitToSequence", split_to_sequence},
      {"ConcatFromSequence", join_sequence},
      {"OptionalHasElement", has_element},
      {"OptionalGetElement", [](Call& c) -> Results { return c.value(0); }},
      {"Optional", [](Call& c) -> Results { return c.value(0); }},
  };
}

}  // namespace gradweave::onnx
