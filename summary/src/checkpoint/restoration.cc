#include "checkpoint/restoration.h"

#include "core/fail.h"
#include "core/session_access.h"

namespace gradweave {
namespace {

using detail::BundleReader;

/// The variable's own entry goes first, and then the longest scope.
std::string renamed(const std::string& key, const std::map<std::string, std::string>& renames) {
  if (const auto exact = renames.find(key); exact != renames.end()) return exact->second;
  for (auto rename = renames.rbegin(); rename != renames.rend(); ++rename) {
    const std::string& scope = rename->first;
    if (scope.ends_with('/') && key.starts_with(scope)) return rename->second + key.substr(scope.size());
  }
  return key;
}

void check_renames(const RestoreOptions& options, const std::vector<Variable>& variables) {
  for (const auto& rename : options.rename) {
    const std::string& from = rename.first;
    const auto is_meant = [&](const Variable& variable) {
      return from.ends_with('/') ? variable.key().starts_with(from) : variable.key() == from;
    };
    if (std::ranges::none_of(variables, is_meant)) {
      fail("rename: '{}' names none of the variables to restore; the graph's key goes first", from);
    }
  }
}

/// From TensorFlow 2's variable names to its keys. A name that several variables share leads to "".
std::map<std::string, std::string> keys_by_name(const Checkpoint& checkpoint) {
  std::map<std::string, std::string> keys;
  for (const auto& [key, name] : checkpoint.variable_names()) {
    if (!keys.emplace(name, key).second) keys[name] = "";
  }
  return keys;
}

/// Why `entry` cannot be the variable's value, or "".
std::string mismatch(const Variable& variable, const std::string& key, const CheckpointEntry* entry) {
  const std::string which =
      fmt::format("'{}'{}", variable.key(), key == variable.key() ? "" : fmt::format(" (as '{}')", key));
  if (!entry) return which + " is missing";
  if (entry->dtype == variable.dtype() && entry->shape == variable.shape()) return "";
  return fmt::format("{} is {} {} in the graph, but {} {} in the checkpoint", which, variable.dtype(),
                     variable.shape(), entry->dtype, entry->shape);
}

}  // namespace

Restoration::Restoration(Session session, Checkpoint checkpoint, const RestoreOptions& options)
    : session_(std::move(session)), checkpoint_(std::move(checkpoint)) {
  const BundleReader& reader = BundleReader::of(checkpoint_);
  const std::vector<Variable> wanted = options.variables ? *options.variables : session_.graph().variables();
  check_renames(options, wanted);
  const std::map<std::string, std::string> object_keys = keys_by_name(checkpoint_);

  std::string mismatches;
  for (const Variable& variable : wanted) {
    const std::string key = renamed(variable.key(), options.rename);
    const CheckpointEntry* entry = reader.find(key);
    if (!entry && object_keys.contains(key)) entry = reader.find(object_keys.at(key));
    if (const std::string problem = mismatch(variable, key, entry); !problem.empty()) {
      mismatches += (mismatches.empty() ? "" : "; ") + problem;
      report_.skipped.push_back(variable.key());
    } else {
      variables_.push_back(variable);
      entries_.push_back(entry);
      report_.restored.push_back(variable.key());
    }
  }
  if (mismatches.empty()) return;
  const std::string prefix = reader.prefix().string();
  if (!options.partial) fail("the checkpoint '{}' does not fit the graph: {}", prefix, mismatches);
  warn(fmt::format("restoring from '{}' skips {} of {} variables: {}", prefix, report_.skipped.size(),
                   wanted.size(), mismatches));
}

void Restoration::verify(bool with_random_counters) {
  for (const CheckpointEntry* entry : entries_) BundleReader::of(checkpoint_).verify(*entry);
  if (with_random_counters && checkpoint_.contains(random_counters_key)) {
    random_counters_ = checkpoint_.read(random_counters_key).to_vector<int64_t>();
  }
}

void Restoration::apply() {
  write_session(session_, variables_, [&](std::span<Tensor> values, RandomCounters& counters) {
    for (size_t index = 0; index < values.size(); ++index) {
      BundleReader::of(checkpoint_).read(*entries_[index], values[index]);
    }
    if (!random_counters_) return;
    for (auto& [stream, count] : counters) count = 0;
    const std::vector<int64_t>& pairs = *random_counters_;
    for (size_t place = 0; place + 1 < pairs.size(); place += 2) counters[pairs[place]] = pairs[place + 1];
  });
}

RestoreReport restore(Session& session, const Checkpoint& checkpoint, const RestoreOptions& options) {
  Restoration restoration(session, checkpoint, options);
  restoration.verify(restoration.report().restored.size() == session.graph().variables().size());
  restoration.apply();
  return restoration.report();
}

}  // namespace gradweave
