#include <fmt/format.h>
#include <gradweave/summary.h>

#include "commands.h"
#include "json.h"
#include "output.h"

namespace gradweave::command {
namespace {

void print_json(const Checkpoint& checkpoint) {
  Json items = Json::array();
  for (const CheckpointEntry& entry : checkpoint.entries()) {
    items.push_back({{"name", json_text(entry.key)},
                     {"dtype", to_string(entry.dtype)},
                     {"shape", json_shape(entry.shape)}});
  }
  print_document(items);
}

void print_text(const Checkpoint& checkpoint) {
  std::map<std::string, std::string> variable_names = checkpoint.variable_names();
  std::vector<std::vector<std::string>> rows;
  for (const CheckpointEntry& entry : checkpoint.entries()) {
    rows.push_back({entry.key, to_string(entry.dtype), to_string(entry.shape), variable_names[entry.key]});
  }
  print_table(rows);
}

}  // namespace

void show_checkpoint(const CheckpointCall& call) {
  const Checkpoint checkpoint(call.checkpoint);
  for (const std::string& argument : call.tensors) {
    const NamedFile wanted(argument);
    // A variable's tensor is "W:0", but its key is "W".
    const bool has_index = wanted.name.ends_with(":0") && !checkpoint.contains(wanted.name);
    wanted.deliver(checkpoint.read(wanted.name.substr(0, wanted.name.size() - (has_index ? 2 : 0))));
  }
  if (call.json) {
    print_json(checkpoint);
  } else if (call.tensors.empty()) {
    print_text(checkpoint);
  }
}

}  // namespace gradweave::command
