#include "graph/signature.h"

#include <array>

#include "core/fail.h"

namespace gradweave {
namespace {

constexpr std::array computed_dtypes{DType::float32, DType::float64, DType::int32, DType::int64,
                                     DType::uint8,   DType::boolean, DType::string};

bool names_dtype(std::string_view word) {
  return std::ranges::any_of(computed_dtypes, [&](DType dtype) { return to_string(dtype) == word; });
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

Signature::Signature(std::string_view text) : accepts_anything_(text == "*") {
  while (!accepts_anything_ && !text.empty()) {
    std::string_view entry = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), entry.size() + 1));
    take_prefix(entry, " ");

    Rule& rule = rules_.emplace_back();
    if (take_prefix(entry, "const ")) rule.use = InputUse::constant;
    if (take_prefix(entry, "shape ")) rule.use = InputUse::shape;
    if (take_prefix(entry, "ref ")) rule.use = InputUse::update;
    if (take_prefix(entry, "out ")) rule.use = InputUse::overwrite;
    rule.repeats = entry.ends_with("...");
    if (rule.repeats) entry.remove_suffix(3);
    rule.type = entry.substr(0, entry.find(':'));
    rule.kind = entry.substr(std::min(entry.size(), rule.type.size() + 1));

    const bool known_kind =
        rule.kind.empty() || rule.kind == "float" || rule.kind == "number" || rule.kind == "index";
    if (rule.type.empty() || rule.type.find(' ') != std::string::npos || !known_kind) {
      fail("cannot read '{}' in the op's list of inputs", entry);
    }
  }
}

void Signature::check(const Rule& rule, size_t index, DType dtype) {
  // An imported op that we cannot run may give any type. What reads it cannot run either.
  if (dtype == DType::unknown) return;
  const bool is_index = dtype == DType::int32 || dtype == DType::int64;
  std::string_view wanted;
  if (rule.kind == "float" && !is_floating(dtype)) wanted = "float32 or float64";
  if (rule.kind == "index" && !is_index) wanted = "int32 or int64";
  if (rule.kind == "number" && !is_floating(dtype) && !is_index && dtype != DType::uint8) wanted = "a number";
  if (names_dtype(rule.type) && to_string(dtype) != rule.type) wanted = rule.type;
  if (!wanted.empty()) fail("input {} must be {}, not {}; cast it", index, wanted, dtype);
}

std::vector<InputUse> Signature::apply(std::span<const TensorInfo> inputs, Attrs& attrs) const {
  if (accepts_anything_) return std::vector<InputUse>(inputs.size(), InputUse::data);
  const bool has_list = std::ranges::any_of(rules_, &Rule::repeats);
  if (has_list ? inputs.size() < rules_.size() : inputs.size() != rules_.size()) {
    fail("needs {}{} inputs, not {}", has_list ? "at least " : "", rules_.size(), inputs.size());
  }
  const size_t list_length = inputs.size() - rules_.size() + 1;
  if (has_list) attrs.set("N", static_cast<int64_t>(list_length));

  std::vector<InputUse> uses;
  std::map<std::string_view, DType> bound;
  for (const Rule& rule : rules_) {
    for (size_t repeat = 0; repeat < (rule.repeats ? list_length : 1); ++repeat) {
      const DType dtype = inputs[uses.size()].dtype;
      check(rule, uses.size(), dtype);
      uses.push_back(rule.use);
      if (dtype == DType::unknown) continue;
      const DType first = bound.try_emplace(rule.type, dtype).first->second;
      if (first != dtype) fail("the inputs' dtypes differ: {} and {}; cast one of them", first, dtype);
    }
  }
  for (const auto& [type, dtype] : bound) {
    if (!names_dtype(type)) attrs.set(type, dtype);
  }
  return uses;
}

}  // namespace gradweave
