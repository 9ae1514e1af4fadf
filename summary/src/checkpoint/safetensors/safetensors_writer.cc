#include <nlohmann/json.hpp>

#include "checkpoint/safetensors/safetensors.h"
#include "core/fail.h"
#include "core/file.h"
#include "core/session_access.h"
#include "core/text.h"
#include "wire/bytes.h"

namespace gradweave {

void write_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors) {
  // The widest first, so that each is aligned for programs that map the file.
  std::vector<std::pair<std::string, Tensor>> sorted(tensors.begin(), tensors.end());
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const auto& entry) { return size_of(entry.second.dtype()); });
  nlohmann::json header = nlohmann::json::object();
  uint64_t offset = 0;
  for (const auto& [key, tensor] : sorted) {
    const auto* type =
        std::ranges::find(safetensors_dtypes, tensor.dtype(), [](const auto& pair) { return pair.second; });
    if (type == safetensors_dtypes.end())
      fail("'{}' is {}, which safetensors cannot hold", key, tensor.dtype());
    if (key == safetensors_notes_key || valid_utf8(key) != key)
      fail("'{}' cannot be a key in safetensors", key);
    header[key] = {{"dtype", type->first},
                   {"shape", tensor.shape().dims()},
                   {"data_offsets", {offset, offset + tensor.byte_size()}}};
    offset += tensor.byte_size();
  }
  std::string text = header.dump();
  text.append((8 - text.size() % 8) % 8, ' ');
  std::string length;
  append_fixed<uint64_t>(length, text.size());

  AtomicFile atomic(path);
  atomic.file().append(length + text);
  for (const auto& [key, tensor] : sorted) atomic.file().append(bytes_of(tensor));
  atomic.commit();
}

void save_safetensors(Session& session, const std::filesystem::path& path,
                      const std::optional<std::vector<Variable>>& variables) {
  const std::vector<Variable> wanted = variables ? *variables : session.graph().variables();
  read_session(session, wanted, [&](std::span<const Tensor> values, const RandomCounters&) {
    std::map<std::string, Tensor> tensors;
    for (size_t place = 0; place < wanted.size(); ++place) {
      std::string key = wanted[place].key();
      std::ranges::replace(key, '/', '.');
      if (!tensors.emplace(key, values[place]).second) fail("two variables would be saved as '{}'", key);
    }
    write_safetensors(path, tensors);
  });
}

}  // namespace gradweave
