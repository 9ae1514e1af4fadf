#include "wire/foreign.h"

#include "core/fail.h"
#include "core/file.h"

namespace gradweave {
namespace {

namespace fs = std::filesystem;

struct ForeignFormat {
  std::string_view name;
  std::string_view remedy;
};

constexpr std::string_view from_keras = "Load it in Keras, and write a SavedModel with model.export()";
constexpr std::string_view from_pytorch =
    "Load it in PyTorch, and export the model with torch.onnx.export, or its weights with "
    "safetensors.torch.save_file";

ForeignFormat format_of(std::string_view head, std::string_view tail) {
  const auto has = [&](std::string_view text) {
    return head.find(text) != head.npos || tail.find(text) != tail.npos;
  };
  const auto has_at = [&](size_t offset, std::string_view text) {
    return head.size() > offset && head.substr(offset).starts_with(text);
  };
  if (head.starts_with("PK\x03\x04")) {
    if (has("data.pkl")) return {"a PyTorch file (.pt)", from_pytorch};
    if (has("config.json") || has("weights.h5")) return {"a Keras model (.keras)", from_keras};
    if (has(".npy"))
      return {"a NumPy archive (.npz)", "Take its arrays with read_npz and Session::set_value"};
    return {"a zip archive, as PyTorch's .pt and Keras's .keras files are",
            "Unpack it, or convert the model in the framework that wrote it"};
  }
  if (head.starts_with("\x89HDF")) return {"an HDF5 file, such as a Keras model (.h5)", from_keras};
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5)
    return {"a Python pickle, such as an early PyTorch file (.pt)", from_pytorch};
  if (has_at(4, "TFL3"))
    return {"a TensorFlow Lite model (.tflite)",
            "Freeze the model that it was converted from with convert_variables_to_constants_v2"};
  if (has_at(8, "{\"") && head[7] == 0) return {"a safetensors file", ""};
  if (head.starts_with("version https://git-lfs"))
    return {"a Git LFS pointer", "Fetch the file with 'git lfs pull'"};
  if (head.starts_with("\x1F\x8B")) return {"packed with gzip", "Unpack it first"};
  if (tail.ends_with("\x57\xFB\x80\x8B\x24\x75\x47\xDB"))
    return {"a checkpoint in TensorFlow's V1 format",
            "Restore it in TensorFlow and save it again with tf.compat.v1.train.Saver, which writes V2"};
  return {};
}

}  // namespace

void reject_foreign_model(const fs::path& path, bool takes_safetensors) {
  std::error_code ignored;
  ForeignFormat format;
  if (fs::is_regular_file(path, ignored) && path.extension() != ".index") {
    const InputFile file(path);
    const uint64_t length = std::min<uint64_t>(file.size(), 4096);
    format = format_of(file.read(0, length), file.read(file.size() - length, length));
  }
  if (format.name.empty() || (format.remedy.empty() && takes_safetensors)) return;
  if (format.remedy.empty())
    fail("'{}' is {}, which has weights but no graph; pass it as a checkpoint", path.string(), format.name);
  fail("'{}' is {}, which gradweave does not read. {}", path.string(), format.name, format.remedy);
}

}  // namespace gradweave
