#include <nlohmann/json.hpp>
#include <utility>

#include "checkpoint/safetensors/safetensors.h"
#include "core/file.h"
#include "core/limit_checks.h"
#include "wire/foreign.h"
#include "wire/tensor_proto.h"

namespace gradweave {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

enum class SafetensorsPart { none, tensors, index };

SafetensorsPart part_at(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return SafetensorsPart::none;
  const InputFile file(path);
  const std::string head = file.read(0, std::min<uint64_t>(file.size(), 64));
  // The data of a TensorFlow checkpoint may begin with any bytes.
  if (head.size() > 8 && head.substr(4, 5) == std::string_view("\0\0\0\0{", 5) &&
      !path.extension().string().starts_with(".data-"))
    return SafetensorsPart::tensors;
  if (path.extension() == ".safetensors") return SafetensorsPart::tensors;
  return path.extension() == ".json" ? SafetensorsPart::index : SafetensorsPart::none;
}

/// Parsed JSON takes many times its size, and copies of it recurse, so its size and depth are checked first.
json read_json(const InputFile& file, uint64_t offset, uint64_t length) {
  // The format's own limit for a header.
  constexpr uint64_t longest = 100'000'000;
  constexpr int deepest = 8;
  if (length > longest) fail("it claims {} bytes of JSON, and may have at most {}", length, longest);
  check_limit(&Limits::record_bytes, length, "a header of {} bytes", length);
  const std::string text = file.read(offset, length);
  std::ignore = json::parse(text, [&](int depth, json::parse_event_t, json&) {
    if (depth > deepest) fail("its JSON nests more than {} deep", deepest);
    return false;
  });
  return json::parse(text);
}

std::vector<int64_t> sizes_in(const json& list) {
  std::vector<int64_t> sizes;
  for (const json& number : list.get_ref<const json::array_t&>()) {
    if (!number.is_number_unsigned() || number.get<int64_t>() < 0)
      fail("{} is no size", number.dump(-1, ' ', true));
    sizes.push_back(number.get<int64_t>());
  }
  return sizes;
}

class SafetensorsReader : public detail::CheckpointReader {
 public:
  SafetensorsReader(const fs::path& path, SafetensorsPart part) : CheckpointReader(path) {
    try {
      if (part == SafetensorsPart::index) {
        read_shards(path);
      } else {
        stored_ = read_header(path);
      }
    } catch (const json::exception& error) {
      fail("cannot read '{}' as safetensors: {}", path.string(), error.what());
    } catch (const Error& error) {
      reject_foreign_model(path, true);
      fail("cannot read '{}' as safetensors: {}", path.string(), error.reason());
    }
    for (const auto& [key, stored] : stored_) entries_.push_back({key, stored.dtype, stored.shape});
  }

  Tensor read(const CheckpointEntry& entry) const override {
    verify(entry);
    Tensor value = Tensor::uninitialized(entry.dtype, entry.shape);
    read(entry, value);
    return value;
  }

  void read(const CheckpointEntry& entry, Tensor& into) const override {
    const Stored& stored = stored_.at(entry.key);
    stored.file->read(stored.offset, into.data(), into.byte_size());
    normalize_bools(into);
  }

  /// The format has no checksums, and the header has been checked.
  void verify(const CheckpointEntry& entry) const override {
    if (entry.dtype == DType::unknown)
      fail("'{}' in '{}' is {}, which gradweave has no dtype for", entry.key, prefix_.string(),
           stored_.at(entry.key).type);
  }

 private:
  struct Stored {
    std::shared_ptr<const InputFile> file;
    uint64_t offset;
    std::string type;
    DType dtype;
    Shape shape;
  };

  static std::map<std::string, Stored> read_header(const fs::path& path) {
    const auto file = std::make_shared<const InputFile>(path);
    uint64_t length = 0;
    file->read(0, &length, sizeof length);
    const json header = read_json(*file, sizeof length, length);
    const uint64_t start = sizeof length + length;
    std::map<std::string, Stored> tensors;
    std::vector<std::vector<int64_t>> ranges;
    for (const auto& [key, fields] : header.get_ref<const json::object_t&>()) {
      if (key == safetensors_notes_key) continue;
      const auto type = fields.at("dtype").get<std::string>();
      const auto* known =
          std::ranges::find(safetensors_dtypes, type, [](const auto& pair) { return pair.first; });
      const DType dtype = known == safetensors_dtypes.end() ? DType::unknown : known->second;
      const Shape shape(sizes_in(fields.at("shape")));
      const std::vector<int64_t>& range = ranges.emplace_back(sizes_in(fields.at("data_offsets")));
      check_tensor_limit(dtype, shape);
      if (range.size() != 2 || range[0] > range[1] ||
          (dtype != DType::unknown && std::cmp_not_equal(range[1] - range[0], shape.size() * size_of(dtype))))
        fail("the offsets {} of '{}' do not fit {} {}", list_text(range), key, type, shape);
      if (start + range[1] > file->size())
        fail("'{}' is cut short: '{}' lies past its end", path.filename().string(), key);
      tensors[key] = {file, start + range[0], type, dtype, shape};
    }
    std::ranges::sort(ranges);
    for (size_t place = 1; place < ranges.size(); ++place) {
      if (ranges[place][0] < ranges[place - 1][1])
        fail("two tensors share the bytes at offset {}", ranges[place][0]);
    }
    return tensors;
  }

  void read_shards(const fs::path& path) {
    const InputFile file(path);
    const json index = read_json(file, 0, file.size());
    std::map<std::string, std::map<std::string, Stored>> shards;
    for (const auto& [key, listed] : index.at("weight_map").get_ref<const json::object_t&>()) {
      const auto name = listed.get<std::string>();
      if (!shards.contains(name)) shards[name] = read_header(shard_beside(path, name));
      if (!shards[name].contains(key)) fail("'{}' lacks '{}'", name, key);
      stored_[key] = shards[name][key];
    }
  }

  /// Caches of downloaded models consist of links, so these are followed, though only to safetensors.
  static fs::path shard_beside(const fs::path& index, const std::string& name) {
    if (fs::path(name).filename() != name || name.find('\0') != std::string::npos)
      fail("the shard '{}' does not lie beside the index", name);
    return index.parent_path() / name;
  }

  std::map<std::string, Stored> stored_;
};

}  // namespace

std::shared_ptr<const detail::CheckpointReader> open_safetensors(const fs::path& path) {
  fs::path file = path;
  if (std::error_code ignored; fs::is_directory(path, ignored) && find_checkpoints(path).empty()) {
    std::vector<fs::path> indexes, files;
    for (const fs::path& entry : fs::directory_iterator(path, ignored)) {
      const std::string name = entry.filename().string();
      if (name.ends_with(".safetensors.index.json") && name[0] != '.') indexes.push_back(entry);
      if (name.ends_with(".safetensors") && name[0] != '.') files.push_back(entry);
    }
    const std::vector<fs::path>& found = indexes.empty() ? files : indexes;
    if (found.size() > 1)
      fail("the folder '{}' has several safetensors models; name one of them", path.string());
    if (!found.empty()) file = found[0];
  }
  const SafetensorsPart part = part_at(file);
  return part == SafetensorsPart::none ? nullptr : std::make_shared<SafetensorsReader>(file, part);
}

}  // namespace gradweave
