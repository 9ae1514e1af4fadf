#include "checkpoint/bundle/bundle.h"
#include "checkpoint/bundle/table.h"
#include "wire/bytes.h"
#include "wire/crc32c.h"
#include "wire/messages.h"
#include "wire/tensor_proto.h"

namespace gradweave {
namespace {

namespace fs = std::filesystem;

/// These two return the checksum.
uint32_t append_numbers(OutputFile& file, const Tensor& tensor) {
  // The checksum leaves each chunk in the cache for the write.
  constexpr size_t chunk_bytes = 1 << 20;
  uint32_t crc = 0;
  for (size_t start = 0; start < tensor.byte_size(); start += chunk_bytes) {
    const std::string_view chunk = bytes_of(tensor).substr(start, chunk_bytes);
    crc = crc32c(chunk, crc);
    file.append(chunk);
  }
  return crc;
}

uint32_t append_strings(OutputFile& file, const Tensor& tensor) {
  std::string lengths;
  std::string fixed_lengths;
  for (const std::string& text : tensor.values<std::string>()) {
    if (text.size() > UINT32_MAX) fail("a string of {} bytes is too long for a checkpoint", text.size());
    append_varint(lengths, text.size());
    append_fixed<uint32_t>(fixed_lengths, text.size());
  }
  const uint32_t lengths_crc = crc32c(fixed_lengths);
  std::string rest;
  append_fixed(rest, mask_crc(lengths_crc));
  for (const std::string& text : tensor.values<std::string>()) rest += text;
  file.append(lengths);
  file.append(rest);
  return crc32c(rest, lengths_crc);
}

/// Puts all the data in the first shard. Renaming the index commits it.
void write_shards(const fs::path& prefix, const std::map<std::string, Tensor>& tensors, int shard_count) {
  proto::BundleHeaderProto header;
  header.set_num_shards(shard_count);
  header.mutable_version()->set_producer(1);
  SortedTable table{{"", to_binary(header)}};

  AtomicFile data(data_file(prefix, 0, shard_count));
  for (const auto& [key, tensor] : tensors) {
    proto::BundleEntryProto entry;
    entry.set_dtype(encode_dtype(tensor.dtype()));
    encode_shape(tensor.shape(), *entry.mutable_shape());
    entry.set_offset(static_cast<int64_t>(data.file().size()));
    const auto append = tensor.dtype() == DType::string ? append_strings : append_numbers;
    entry.set_crc32c(mask_crc(append(data.file(), tensor)));
    entry.set_size(static_cast<int64_t>(data.file().size()) - entry.offset());
    table[key] = to_binary(entry);
  }
  AtomicFile index(with_ending(prefix, ".index"));
  index.file().append(encode_table(table));
  data.commit();
  index.commit();
}

/// 0 if there is no bundle, or none that can be read.
int present_shard_count(const fs::path& prefix) {
  try {
    return BundleReader(prefix).shard_count();
  } catch (const Error&) {
    return 0;
  }
}

void remove_shards(const fs::path& prefix, int shard_count) {
  std::error_code ignored;
  for (int shard = 0; shard < shard_count; ++shard)
    fs::remove(data_file(prefix, shard, shard_count), ignored);
}

}  // namespace

fs::path data_file(const fs::path& prefix, int shard, int shard_count) {
  return with_ending(prefix, fmt::format(".data-{:05}-of-{:05}", shard, shard_count));
}

void write_bundle(const fs::path& prefix, const std::map<std::string, Tensor>& tensors) {
  // Two files cannot be replaced at once. But a data file's name holds the number of shards, so a bundle
  // that claims another number can take over by the rename of its index alone.
  int old_count = present_shard_count(prefix);
  if (old_count == 1) {
    write_shards(prefix, tensors, 2);
    remove_shards(prefix, 1);
    old_count = 2;
  }
  write_shards(prefix, tensors, 1);
  remove_shards(prefix, old_count);
}

}  // namespace gradweave
