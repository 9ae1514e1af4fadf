#include "fit/optimizer_state.h"

#include <sstream>

#include "core/fail.h"
#include "optimizers/schedule_marks.h"

namespace gradweave {
namespace {

constexpr const char* live_slots_name = "optimizer_slots";

/// Slots by their key without its number, in order of creation.
using SlotFamilies = std::map<std::string, std::vector<std::string>>;

SlotFamilies slot_families(std::vector<std::string> keys) {
  std::ranges::sort(keys, {}, [](const std::string& key) { return std::pair(key.size(), key); });
  SlotFamilies families;
  for (const std::string& key : keys) {
    const size_t mark = key.find_last_not_of("0123456789");
    const bool is_numbered = mark != std::string::npos && mark + 1 < key.size() && key[mark] == '_';
    families[is_numbered ? key.substr(0, mark) : key].push_back(key);
  }
  return families;
}

/// A checkpoint without the list gives all of its keys. Of each family, the latest are then taken.
std::vector<std::string> saved_slots(const Checkpoint& checkpoint) {
  const std::string list = std::string("gradweave/tensors/") + live_slots_name;
  std::vector<std::string> keys;
  if (checkpoint.contains(list)) {
    const std::vector<uint8_t> bytes = checkpoint.read(list).to_vector<uint8_t>();
    std::istringstream lines(std::string(bytes.begin(), bytes.end()));
    for (std::string key; std::getline(lines, key);) keys.push_back(key);
  } else {
    for (const CheckpointEntry& entry : checkpoint.entries()) keys.push_back(entry.key);
  }
  return keys;
}

}  // namespace

void note_live_slots(const std::vector<Variable>& slots, Progress& progress) {
  std::vector<uint8_t> lines;
  for (const Variable& slot : slots) std::ranges::copy(slot.key() + '\n', std::back_inserter(lines));
  progress.tensors[live_slots_name] = Tensor::of({lines.size()}, lines);
}

RestoreOptions pair_slots(const Graph& graph, const std::vector<Variable>& slots,
                          const std::vector<Variable>& all_slots, const Checkpoint& checkpoint) {
  std::vector<std::string> keys;
  for (const Variable& slot : slots) keys.push_back(slot.key());
  std::set<std::string> made_by_optimizers;
  for (const Variable& slot : all_slots) made_by_optimizers.insert(slot.key());
  std::vector<Variable> variables = graph.variables();
  std::erase_if(variables, [&](const Variable& variable) {
    // A schedule may begin after the checkpoint.
    return made_by_optimizers.contains(variable.key()) ||
           (variable.key() == schedule_start_key && !checkpoint.contains(variable.key()));
  });
  RestoreOptions options{.variables = variables};
  // Another model altogether is for the restore to report.
  const auto is_saved = [&](const Variable& variable) { return checkpoint.contains(variable.key()); };
  if (!std::ranges::all_of(variables, is_saved)) return options;

  options.variables->insert(options.variables->end(), slots.begin(), slots.end());
  SlotFamilies saved = slot_families(saved_slots(checkpoint));
  for (const auto& [family, wanted] : slot_families(keys)) {
    const std::vector<std::string>& there = saved[family];
    if (there.size() < wanted.size()) {
      fail(
          "'{}' holds a training with another optimizer, or with more layers frozen: it has no state for "
          "'{}'. To train on from its weights, call load_weights on it and give fit a new logdir",
          checkpoint.prefix().parent_path().string(), family);
    }
    for (auto source = there.end() - std::ssize(wanted); const std::string& key : wanted) {
      if (key != *source) options.rename[key] = *source;
      ++source;
    }
  }
  return options;
}

}  // namespace gradweave
