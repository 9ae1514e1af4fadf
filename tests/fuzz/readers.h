// Every reader of files, in the form that libFuzzer (fuzzer.cc) and the seeded tests (property_test.cc)
// drive.
#pragma once

#include <gradweave/core.h>

#include <filesystem>
#include <random>

namespace gw = gradweave;

namespace fuzz {

using Random = std::mt19937_64;
using Files = std::vector<std::string>;

struct Reader {
  std::string_view name;
  /// Good files.
  Files (*seeds)();
  /// Reads a file and uses all that it holds. For any bytes it must return or throw gw::Error.
  void (*read)(std::string_view bytes);
  /// Changes a file and keeps its framing whole. Gives nothing if the framing is broken already.
  std::optional<std::string> (*mutate)(std::string_view bytes, Random& random) = nullptr;
};

extern const Reader idx_reader, numpy_reader, csv_reader, checkpoint_reader, event_reader, graph_reader,
    onnx_reader, safetensors_reader, encoder_reader, picture_reader;

inline constexpr std::array readers{&idx_reader,     &numpy_reader,  &csv_reader,  &checkpoint_reader,
                                    &event_reader,   &graph_reader,  &onnx_reader, &safetensors_reader,
                                    &encoder_reader, &picture_reader};

/// Low, so that whatever takes long or much memory under them is a fault.
inline constexpr gw::Limits limits{.tensor_bytes = 1 << 17,
                                   .run_bytes = 1 << 25,
                                   .graph_nodes = 5000,
                                   .record_bytes = 1 << 20,
                                   .unpacked_bytes = 1 << 20,
                                   .repeated_bytes = 1 << 20,
                                   .loop_steps = 200};

/// A path in a folder of this process's own, and the same with `bytes` in it.
std::filesystem::path scratch_path(std::string_view name);
std::filesystem::path scratch_file(std::string_view name, std::string_view bytes);
std::string content_of(const std::filesystem::path& path);

/// Reads every element, for the sanitizers to judge.
void use(const gw::Tensor& tensor);
/// Throws what no reader may throw unless `holds`.
void require(bool holds, const std::string& promise);

/// Whether `action` got through without a gw::Error.
template <class Action>
bool succeeds(const Action& action) {
  try {
    action();
    return true;
  } catch (const gw::Error&) {
    return false;
  }
}

}  // namespace fuzz
