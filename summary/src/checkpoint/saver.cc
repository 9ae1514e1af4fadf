#include <gradweave/summary/saver.h>

#include "checkpoint/folder.h"
#include "checkpoint/restoration.h"
#include "core/fail.h"
#include "core/session_access.h"
#include "graph/tensorflow/export.h"

namespace gradweave {
namespace {

namespace fs = std::filesystem;

std::string name_at(const SaverOptions& options, int64_t step) {
  return fmt::format("{}-{}", options.name, step);
}

/// Streams that nothing has drawn from are left out, so the bytes do not depend on which plans were made.
Tensor encode_counters(const RandomCounters& counters) {
  std::vector<int64_t> pairs;
  for (const auto& [stream, count] : counters) {
    if (count > 0) pairs.insert(pairs.end(), {static_cast<int64_t>(stream), static_cast<int64_t>(count)});
  }
  return Tensor::of({pairs.size()}, pairs);
}

void save_session(Session& session, const std::vector<Variable>& variables, const Progress& progress,
                  const fs::path& prefix) {
  read_session(session, variables, [&](std::span<const Tensor> values, const RandomCounters& counters) {
    std::map<std::string, Tensor> tensors{{std::string(step_key), Tensor::scalar(progress.step)},
                                          {std::string(random_counters_key), encode_counters(counters)}};
    for (const auto& [name, number] : progress.numbers) {
      tensors[std::string(number_key_stem) + name] = Tensor::scalar(number);
    }
    for (const auto& [name, tensor] : progress.tensors) tensors[std::string(tensor_key_stem) + name] = tensor;
    for (size_t index = 0; index < variables.size(); ++index) {
      const std::string& key = variables[index].key();
      if (!tensors.emplace(key, values[index]).second) fail("the key '{}' would be saved twice", key);
    }
    write_bundle(prefix, tensors);
  });
}

/// A checkpoint of TensorFlow's has only the step in its name.
Progress read_progress(const Checkpoint& checkpoint) {
  Progress progress{.step = step_in_name(checkpoint.prefix().filename().string()).value_or(0)};
  for (const CheckpointEntry& entry : checkpoint.entries()) {
    if (entry.key == step_key) progress.step = checkpoint.read(entry.key).item<int64_t>();
    if (entry.key.starts_with(number_key_stem)) {
      progress.numbers[entry.key.substr(number_key_stem.size())] = checkpoint.read(entry.key).item<int64_t>();
    }
    if (entry.key.starts_with(tensor_key_stem)) {
      progress.tensors[entry.key.substr(tensor_key_stem.size())] = checkpoint.read(entry.key);
    }
  }
  return progress;
}

/// The names of those prefixes that lie in the folder itself. No other is ever listed or deleted.
std::vector<std::string> names_inside(const fs::path& folder, std::span<const fs::path> prefixes) {
  std::vector<std::string> names;
  for (const fs::path& prefix : prefixes) {
    if (prefix == folder / prefix.filename()) names.push_back(prefix.filename().string());
  }
  return names;
}

}  // namespace

Saver::Saver(Session session, fs::path folder, SaverOptions options)
    : session_(std::move(session)), folder_(std::move(folder)), options_(std::move(options)) {
  if (options_.keep < 0) fail("a saver keeps some checkpoints, or 0 for all, not {}", options_.keep);
  if (options_.name.empty() || options_.name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    fail("'{}' cannot name a checkpoint: it must be the start of a file's name", options_.name);
  }
}

fs::path Saver::save(const Progress& progress, const std::vector<summary::Writer>& writers) {
  if (progress.step < 0) fail("a checkpoint's step cannot be negative: {}", progress.step);
  for (summary::Writer writer : writers) writer.flush();
  make_folder(folder_);
  if (listed_.empty()) clear_after_kills(folder_);
  const std::string name = name_at(options_, progress.step);
  std::vector<std::string> expired;
  if (options_.keep > 0) {
    std::ranges::remove_copy(own_, std::back_inserter(expired), name);
    expired.resize(std::max<ptrdiff_t>(std::ssize(expired) + 1 - options_.keep, 0));
  }
  std::vector<std::string> changing = expired;
  changing.push_back(name);
  const UnsettledCheckpoints unsettled(folder_, changing);

  const Graph graph = session_.graph();
  const std::vector<Variable> variables = options_.variables ? *options_.variables : graph.variables();
  if (options_.write_graph)
    write_file(folder_ / (name + ".meta"),
               serialize_meta_graph(graph, variables, Constants::no_large_initial_values));
  save_session(session_, variables, progress, folder_ / name);

  // Looking at every checkpoint in every save would take quadratic time where all are kept.
  if (++saves_since_listing_ * 16 > listed_.size()) {
    listed_ = names_inside(folder_, find_checkpoints(folder_));
    saves_since_listing_ = 0;
  }
  const auto settle = [&](std::vector<std::string>& names) {
    for (const std::string& changed : changing) std::erase(names, changed);
    names.push_back(name);
  };
  settle(listed_);
  write_state_file(folder_, listed_);
  settle(own_);
  for (const std::string& old : expired) remove_checkpoint(folder_, old);
  return folder_ / name;
}

std::optional<Progress> Saver::resume() {
  clear_after_kills(folder_);
  listed_.clear();
  std::vector<fs::path> prefixes = find_checkpoints(folder_);
  std::string damage;
  const auto is_whole = [&](const auto& read) {
    try {
      read();
      return true;
    } catch (const Error& error) {
      damage += fmt::format("{}{}", damage.empty() ? "" : "; ", error.reason());
      return false;
    }
  };
  for (; !prefixes.empty(); prefixes.pop_back()) {
    std::optional<Checkpoint> checkpoint;
    Progress progress;
    if (!is_whole([&] { progress = read_progress(checkpoint.emplace(prefixes.back())); })) continue;
    // A checkpoint that does not fit is not damaged: an earlier one would only hide the mistake.
    Restoration restoration(session_, *checkpoint,
                            options_.restore_options ? options_.restore_options(*checkpoint)
                                                     : RestoreOptions{.variables = options_.variables});
    if (!is_whole([&] { restoration.verify(true); })) continue;

    if (!damage.empty()) warn(fmt::format("resuming from '{}', since {}", prefixes.back().string(), damage));
    restoration.apply();
    own_ = names_inside(folder_, prefixes);
    std::erase_if(own_, [&](const std::string& name) {
      return name != name_at(options_, step_in_name(name).value_or(0));
    });
    return progress;
  }
  if (!damage.empty()) fail("no checkpoint in '{}' is whole: {}", folder_.string(), damage);
  return std::nullopt;
}

}  // namespace gradweave
