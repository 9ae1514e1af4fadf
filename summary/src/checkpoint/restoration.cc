#include "checkpoint/restoration.h"

#include <set>
#include <sstream>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/session_access.h"

namespace gradweave {
namespace {

using detail::CheckpointReader;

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

/// The first element of a slice such as "10 4 0,5:-", or none unless `part` fits into `whole` there.
std::vector<int64_t> corner_of(const std::string& slice, const Shape& part, const Shape& whole) {
  std::vector<int64_t> corner;
  std::istringstream extents(slice.substr(slice.rfind(' ') + 1));
  for (std::string extent; std::getline(extents, extent, ':');)
    corner.push_back(std::strtoll(extent.c_str(), nullptr, 10));
  if (std::ssize(corner) != whole.rank() || part.rank() != whole.rank()) return {};
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (corner[axis] < 0 || corner[axis] > whole[axis] - part[axis]) return {};
  }
  return corner;
}

void copy_part(const Tensor& whole, const std::vector<int64_t>& corner, Tensor& part) {
  const size_t element_bytes = size_of(part.dtype());
  for (int64_t first = 0; first < part.size(); first += part.shape()[-1]) {
    const int64_t place = place_in_whole(first, part.shape(), corner, whole.shape());
    copy_elements(part.dtype(), static_cast<const char*>(whole.data()) + place * element_bytes,
                  static_cast<char*>(part.data()) + first * element_bytes, part.shape()[-1]);
  }
}

/// Why `entry` cannot be the variable's value, or "".
std::string mismatch(const Variable& variable, const std::string& key, const CheckpointEntry* entry,
                     bool is_part) {
  const std::string which =
      fmt::format("'{}'{}", variable.key(), key == variable.key() ? "" : fmt::format(" (as '{}')", key));
  if (!entry) return which + " is missing";
  if (entry->dtype == variable.dtype() && (is_part || entry->shape == variable.shape())) return "";
  return fmt::format("{} is {} {} in the graph, but {} {} in the checkpoint", which, variable.dtype(),
                     variable.shape(), entry->dtype, entry->shape);
}

/// A thawed model has constants left, such as its batch norms' statistics, that belong with its weights.
void warn_of_other_constants(const Graph& graph, const CheckpointReader& reader,
                             const RestoreOptions& options) {
  for (const Node& node : graph.nodes()) {
    if (node.type() != "Const") continue;
    const Conversion saved = Conversion::for_constant(reader, node, renamed(node.name(), options.rename));
    const Tensor& value = node.attrs().get<Tensor>("value");
    if (saved.terms.empty() || saved.terms[0]->shape != value.shape() ||
        saved.result(value.dtype()).dtype != value.dtype() ||
        saved.read(reader, value.dtype()).to_vector<double>() == value.to_vector<double>())
      continue;
    return warn(
        fmt::format("'{}' is a constant, and so does not get the other values that '{}' has for it. The "
                    "option `weights` of import_graph replaces constants too",
                    node.name(), reader.prefix().string()));
  }
}

}  // namespace

Restoration::Restoration(Session session, Checkpoint checkpoint, const RestoreOptions& options)
    : session_(std::move(session)), checkpoint_(std::move(checkpoint)) {
  const CheckpointReader& reader = CheckpointReader::of(checkpoint_);
  const std::vector<Variable> wanted = options.variables ? *options.variables : session_.graph().variables();
  check_renames(options, wanted);
  const std::map<std::string, std::string> object_keys = keys_by_name(checkpoint_);

  constexpr int most_listed = 6;
  std::string mismatches;
  int count = 0;
  for (const Variable& variable : wanted) {
    std::string key = renamed(variable.key(), options.rename), slice;
    const Attrs& attrs = variable.ref().node().attrs();
    if (key == variable.key() && attrs.contains(saved_key_attr) && !checkpoint_.contains(step_key)) {
      const auto& saved = attrs.get<std::string>(saved_key_attr);
      if (saved.empty() && !options.variables && !reader.find(key) && !object_keys.contains(key)) {
        report_.skipped.push_back(key);
        continue;
      }
      // Another Saver may have written the checkpoint, under the variables' own names.
      if (!saved.empty() && (reader.find(saved) || !reader.find(key))) {
        key = saved;
        slice = attrs.get<std::string>(saved_slice_attr, "");
      }
    }
    if (!reader.find(key) && object_keys.contains(key) && reader.find(object_keys.at(key)))
      key = object_keys.at(key);
    const Conversion conversion = Conversion::find(reader, key, options.from_pytorch);
    const CheckpointEntry* entry = conversion.terms.empty() ? nullptr : conversion.terms[0];
    const CheckpointEntry result = entry ? conversion.result(variable.dtype()) : CheckpointEntry();
    const bool is_converted =
        entry && (conversion.terms.size() > 1 || !conversion.order.empty() || result.dtype != entry->dtype);
    const auto corner = entry && !slice.empty() && !is_converted
                            ? corner_of(slice, variable.shape(), entry->shape)
                            : std::vector<int64_t>();
    if (const std::string problem = mismatch(variable, key, entry ? &result : nullptr, !corner.empty());
        !problem.empty()) {
      if (++count <= most_listed) mismatches += (count == 1 ? "" : "; ") + problem;
      report_.skipped.push_back(variable.key());
    } else {
      variables_.push_back(variable);
      sources_.push_back({entry, is_converted ? std::optional(conversion) : std::nullopt, corner});
      report_.restored.push_back(variable.key());
    }
  }
  if (count == 0) return;
  if (count > most_listed) mismatches += fmt::format("; and {} more", count - most_listed);
  const std::string prefix = reader.prefix().string();
  if (!options.partial) {
    fail(
        "the checkpoint '{}' does not fit the graph: {}. If it is the right one, restore it with the option "
        "'rename' or 'partial'. If it is left from another model's training, take a new folder or logdir",
        prefix, mismatches);
  }
  warn(fmt::format("restoring from '{}' skips {} of {} variables: {}", prefix, count, wanted.size(),
                   mismatches));
}

void Restoration::verify(bool with_random_counters) {
  const CheckpointReader& reader = CheckpointReader::of(checkpoint_);
  std::set<const CheckpointEntry*> entries;
  for (const Source& source : sources_) entries.insert(source.entry);
  for (const CheckpointEntry* entry : entries) reader.verify(*entry);
  for (size_t index = 0; index < sources_.size(); ++index) {
    Source& source = sources_[index];
    if (source.conversion) source.converted = source.conversion->read(reader, variables_[index].dtype());
  }
  if (with_random_counters && checkpoint_.contains(random_counters_key)) {
    random_counters_ = checkpoint_.read(random_counters_key).to_vector<int64_t>();
  }
}

void Restoration::apply() {
  write_session(session_, variables_, [&](std::span<Tensor> values, RandomCounters& counters) {
    const CheckpointReader& reader = CheckpointReader::of(checkpoint_);
    std::map<const CheckpointEntry*, std::vector<size_t>> parts;
    for (size_t index = 0; index < values.size(); ++index) {
      const Source& source = sources_[index];
      if (const Tensor& value = source.converted) {
        copy_elements(value.dtype(), value.data(), values[index].data(), value.size());
      } else if (source.corner.empty()) {
        reader.read(*source.entry, values[index]);
      } else {
        parts[source.entry].push_back(index);
      }
    }
    for (const auto& [entry, indices] : parts) {
      const Tensor whole = reader.read(*entry);
      for (const size_t index : indices) copy_part(whole, sources_[index].corner, values[index]);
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
  warn_of_other_constants(session.graph(), CheckpointReader::of(checkpoint), options);
  restoration.apply();
  return restoration.report();
}

}  // namespace gradweave
