// The projector reads projector_config.pbtxt and the files that it names. Ours lie in `projector/` and are
// named after their content, so steps share their labels, and replacing the config commits a change whole.
#include <fmt/format.h>
#include <gradweave/proto/dashboards.pb.h>
#include <gradweave/summary/projector.h>

#include <array>
#include <charconv>
#include <cmath>
#include <mutex>
#include <set>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/file.h"
#include "core/text.h"
#include "events/pictures.h"
#include "wire/bytes.h"
#include "wire/messages.h"

namespace gradweave::summary {
namespace {

namespace fs = std::filesystem;
using Entry = proto::ProjectorConfig::EmbeddingInfo;

constexpr std::string_view config_name = "projector_config.pbtxt";
constexpr std::string_view asset_stem = "projector/gradweave-";
constexpr int64_t most_points_shown = 100'000;

/// The projector skips lines that JavaScript's trim() empties, which would shift all later labels.
bool is_blank(std::string_view text) {
  constexpr std::string_view wide_spaces =
      "\u00A0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u2028\u2029\u202F\u205F"
      "\u3000\uFEFF";
  while (!text.empty()) {
    const size_t length = text[0] == ' ' ? 1 : text[0] == '\xC2' ? 2 : 3;
    const bool starts_wide = (text[0] & 0xC0) == 0xC0;
    if (length > 1 && (!starts_wide || wide_spaces.find(text.substr(0, length)) == std::string::npos))
      return false;
    text.remove_prefix(length);
  }
  return true;
}

/// The format has no quoting.
std::string cell_for(std::string_view label) {
  std::string cell = valid_utf8(label);
  std::ranges::replace_if(
      cell, [](char letter) { return static_cast<uint8_t>(letter) < ' '; }, ' ');
  return is_blank(cell) ? "(blank)" : cell;
}

std::string encode_labels(const EmbeddingOptions& options, int64_t points) {
  std::vector<LabelColumn> columns = options.columns;
  if (!options.labels.empty()) columns.insert(columns.begin(), {"label", options.labels});
  for (const LabelColumn& column : columns) {
    if (std::ssize(column.values) == points) continue;
    fail("there are {} points, but {} labels{}", points, column.values.size(),
         columns.size() == 1 ? "" : fmt::format(" in the column '{}'", column.name));
  }
  // The first line is a header exactly if it holds a tab.
  std::string text;
  for (int64_t row = columns.size() > 1 ? -1 : 0; row < points; ++row) {
    for (const LabelColumn& column : columns) {
      text +=
          cell_for(row < 0 ? column.name : column.values[row]) + (&column == &columns.back() ? '\n' : '\t');
    }
  }
  return text;
}

std::string encode_vectors(const Tensor& vectors) {
  const Tensor floats = vectors.cast(DType::float32);
  const int64_t width = floats.size() / floats.shape()[0];
  std::string text;
  for (int64_t place = 0; const float value : floats.values<float>()) {
    if (!std::isfinite(value))
      fail("point {} holds {}, which the projector cannot show", place / width, value);
    // The standard fixes this spelling, whereas fmt's differs between its versions.
    std::array<char, 32> digits{};
    text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
    text += ++place % width == 0 ? '\n' : '\t';
  }
  return text;
}

void check_points(const Shape& shape) {
  if (shape.rank() < 2 || shape[0] < 2 || shape.size() < 2 * shape[0]) {
    fail("the projector needs at least 2 points of at least 2 dimensions, not {}", shape);
  }
  if (shape[0] > most_points_shown) {
    warn(fmt::format("the projector shows only the first {} of {} points", most_points_shown, shape[0]));
  }
}

/// One change to a folder's config. Nothing of it shows until `commit`.
class ConfigEdit {
 public:
  explicit ConfigEdit(fs::path folder) : lock_(mutex()), folder_(std::move(folder)) {
    const fs::path path = folder_ / config_name;
    if (std::error_code ignored; !fs::exists(path, ignored)) return;
    const InputFile file(path);
    try {
      parse_text(file.read(0, file.size()), config, UnknownFields::refuse);
    } catch (const Error& error) {
      fail("cannot add to '{}': {}", path.string(), error.reason());
    }
    assets_ = named_files();
  }
  ConfigEdit(const ConfigEdit&) = delete;
  ConfigEdit& operator=(const ConfigEdit&) = delete;

  /// Labels and sprites for points of this shape.
  Entry describe(const Shape& shape, const EmbeddingOptions& options) {
    Entry entry;
    const std::string labels = encode_labels(options, shape[0]);
    if (options.sprites) {
      const Tensor images = with_channels(options.sprites);
      check_images(images.dtype(), images.shape());
      if (images.shape()[0] != shape[0])
        fail("there are {} points, but {} sprites", shape[0], images.shape()[0]);
      entry.mutable_sprite()->set_image_path(store(encode_png(to_sprite_sheet(images)), "sprites.png"));
      for (const int axis : {2, 1}) entry.mutable_sprite()->add_single_image_dim(images.shape()[axis]);
    }
    if (!labels.empty()) entry.set_metadata_path(store(labels, "labels.tsv"));
    return entry;
  }

  void put_vectors(const std::string& name, const Tensor& vectors, const EmbeddingOptions& options) {
    check_points(vectors.shape());
    const std::string text = encode_vectors(vectors);
    Entry entry = describe(vectors.shape(), options);
    entry.set_tensor_path(store(text, "vectors.tsv"));
    entry.add_tensor_shape(vectors.shape()[0]);
    entry.add_tensor_shape(vectors.size() / vectors.shape()[0]);
    put(name, std::move(entry));
  }

  /// Replaces the entry of this name, but keeps its bookmarks.
  void put(const std::string& name, Entry entry) {
    entry.set_tensor_name(name);
    for (Entry& old : *config.mutable_embeddings()) {
      if (old.tensor_name() != name) continue;
      entry.set_bookmarks_path(old.bookmarks_path());
      old = std::move(entry);
      return;
    }
    *config.add_embeddings() = std::move(entry);
  }

  void remove(const std::string& name) {
    auto& entries = *config.mutable_embeddings();
    const auto entry = std::find_if(entries.begin(), entries.end(),
                                    [&](const Entry& other) { return other.tensor_name() == name; });
    if (entry != entries.end()) entries.erase(entry);
  }

  /// Also deletes the files of ours that no entry names any more.
  void commit() {
    make_folder(folder_);
    write_file(folder_ / config_name, to_text(config));
    const std::set<std::string> named = named_files();
    for (const std::string& asset : assets_) {
      const bool is_ours =
          asset.starts_with(asset_stem) && asset.find('/', asset_stem.size()) == std::string::npos;
      if (std::error_code ignored; is_ours && !named.contains(asset)) fs::remove(folder_ / asset, ignored);
    }
  }

  proto::ProjectorConfig config;

 private:
  static std::mutex& mutex() {
    static std::mutex instance;
    return instance;
  }

  std::set<std::string> named_files() const {
    std::set<std::string> files;
    for (const Entry& entry : config.embeddings()) {
      files.insert({entry.tensor_path(), entry.metadata_path(), entry.sprite().image_path()});
    }
    return files;
  }

  std::string store(std::string_view content, std::string_view ending) {
    std::string path = fmt::format("{}{:016x}-{}", asset_stem, hash_text(content), ending);
    make_folder((folder_ / path).parent_path());
    write_file(folder_ / path, content);
    assets_.insert(path);
    return path;
  }

  std::lock_guard<std::mutex> lock_;
  fs::path folder_;
  std::set<std::string> assets_;
};

/// The names of the entries that are `stem` and a number, by that number.
std::map<int64_t, std::string> logged_steps(const proto::ProjectorConfig& config, const std::string& stem) {
  std::map<int64_t, std::string> steps;
  for (const Entry& entry : config.embeddings()) {
    const std::string& name = entry.tensor_name();
    if (!name.starts_with(stem) || !entry.tensor_path().starts_with(asset_stem)) continue;
    const int64_t step = parse_integer<int64_t>(name.substr(stem.size())).value_or(-1);
    if (step >= 0) steps[step] = name;
  }
  return steps;
}

/// The step whose loss leaves the smallest gap. It is never the last, and the first only if there are two.
int64_t most_dispensable(const std::map<int64_t, std::string>& steps) {
  int64_t choice = steps.begin()->first;
  int64_t smallest_gap = INT64_MAX;
  for (auto step = std::next(steps.begin()); std::next(step) != steps.end(); ++step) {
    const int64_t gap = std::next(step)->first - std::prev(step)->first;
    if (gap >= smallest_gap) continue;
    smallest_gap = gap;
    choice = step->first;
  }
  return choice;
}

/// Safetensors files of one training have one name, and their step in that of their folder.
std::string label_of(const Checkpoint& checkpoint) {
  const fs::path path = fs::absolute(checkpoint.prefix()).lexically_normal();
  const bool is_safetensors = path.filename().string().find(".safetensors") != std::string::npos;
  return (is_safetensors ? path.parent_path().filename() / path.filename() : path.filename()).string();
}

}  // namespace

void project(const fs::path& folder, std::string_view name, const Tensor& vectors, int64_t step,
             const EmbeddingOptions& options) {
  if (name.empty() || step < 0 || options.keep < 0) {
    fail("an embedding needs a name, and neither its step ({}) nor keep ({}) can be negative", step,
         options.keep);
  }
  const std::string stem = valid_utf8(name) + "/step_";
  ConfigEdit edit(folder);
  // The menu is sorted by name.
  edit.put_vectors(fmt::format("{}{:08}", stem, step), vectors, options);
  std::map<int64_t, std::string> steps = logged_steps(edit.config, stem);
  while (steps.rbegin()->first > step) edit.remove(steps.extract(steps.rbegin()->first).mapped());
  while (options.keep > 0 && std::ssize(steps) > options.keep) {
    edit.remove(steps.extract(most_dispensable(steps)).mapped());
  }
  edit.commit();
}

std::vector<std::string> project_checkpoints(const fs::path& folder, std::string_view key,
                                             const std::vector<Checkpoint>& checkpoints,
                                             const EmbeddingOptions& options) {
  if (checkpoints.empty()) fail("there is no checkpoint to take '{}' from", key);
  ConfigEdit edit(folder);
  std::vector<std::string> names;
  for (const Checkpoint& checkpoint : checkpoints) {
    const std::string name = valid_utf8(fmt::format("{}/{}", key, label_of(checkpoint)));
    if (std::ranges::count(names, name) > 0) fail("two of the checkpoints would both be shown as '{}'", name);
    edit.put_vectors(name, checkpoint.read(key), options);
    names.push_back(name);
  }
  edit.commit();
  return names;
}

void project_variable(const fs::path& folder, std::string_view key, const Checkpoint& checkpoint,
                      const EmbeddingOptions& options) {
  const auto entry = std::ranges::find(checkpoint.entries(), key, &CheckpointEntry::key);
  if (entry == checkpoint.entries().end() || entry->shape.rank() != 2) {
    fail("the checkpoint '{}' has no matrix '{}'", checkpoint.prefix().string(), key);
  }
  check_points(entry->shape);
  // TensorBoard takes a relative path from its own working directory.
  const std::string prefix = fs::absolute(checkpoint.prefix()).string();
  if (prefix != valid_utf8(prefix)) fail("TensorBoard cannot read the path '{}': it is not UTF-8", prefix);
  ConfigEdit edit(folder);
  edit.put(valid_utf8(key), edit.describe(entry->shape, options));
  edit.config.set_model_checkpoint_path(prefix);
  edit.commit();
}

}  // namespace gradweave::summary
