#include "checkpoint/bundle/table.h"

#include <snappy.h>

#include "wire/bytes.h"
#include "wire/crc32c.h"

namespace gradweave {
namespace {

constexpr uint64_t magic = 0xDB4775248B80FB57;
constexpr size_t footer_size = 48;
constexpr size_t trailer_size = 5;

/// Appends a block in which no key shares bytes, and returns its handle.
std::string append_block(std::string& file, const SortedTable& entries) {
  std::string block;
  std::string restarts;
  for (const auto& [key, value] : entries) {
    append_fixed<uint32_t>(restarts, block.size());
    for (const size_t number : {size_t{0}, key.size(), value.size()}) append_varint(block, number);
    block.append(key).append(value);
  }
  if (entries.empty()) append_fixed<uint32_t>(restarts, 0);
  block += restarts;
  append_fixed<uint32_t>(block, restarts.size() / 4);

  std::string handle;
  append_varint(handle, file.size());
  append_varint(handle, block.size());
  block += '\0';
  file += block;
  append_fixed(file, mask_crc(crc32c(block)));
  return handle;
}

class TableDecoder {
 public:
  explicit TableDecoder(std::string_view file) : file_(file), spare_bytes_(file.size() * largest_growth) {}

  /// Adds the entries of the block that `handle` leads to. Their keys must follow those in `table`.
  void read_block(ByteReader& handle, SortedTable& table) {
    ByteReader entries(without_restarts(checked_block(handle)));
    std::string key;
    while (!entries.empty()) {
      const uint64_t shared = entries.varint();
      const uint64_t fresh = entries.varint();
      const uint64_t value_size = entries.varint();
      if (shared > key.size()) fail("a key shares more bytes than the one before it has");
      spend(shared);
      key.resize(shared);
      key += entries.take(fresh);
      if (!table.empty() && key <= table.rbegin()->first) fail("its keys are out of order");
      table.emplace_hint(table.end(), key, entries.take(value_size));
    }
  }

 private:
  /// Shared prefixes and blocks that are named twice could otherwise make a small file take any time.
  static constexpr uint64_t largest_growth = 64;

  void spend(uint64_t bytes) {
    if (bytes > spare_bytes_) fail("it unpacks to more than {} times its size", largest_growth);
    spare_bytes_ -= bytes;
  }

  std::string_view checked_block(ByteReader& handle) {
    const uint64_t offset = handle.varint();
    const uint64_t size = handle.varint();
    ByteReader file(file_);
    file.take(offset);
    const std::string_view block = file.take(size);
    const std::string_view trailer = file.take(trailer_size);
    spend(size);
    if (load<uint32_t>(trailer.substr(1)) != mask_crc(crc32c(trailer.substr(0, 1), crc32c(block)))) {
      fail("the block at offset {} does not match its checksum", offset);
    }
    if (trailer[0] == 0) return block;
    size_t unpacked_size = 0;
    if (trailer[0] == 1 && snappy::GetUncompressedLength(block.data(), block.size(), &unpacked_size)) {
      spend(unpacked_size);
      if (snappy::Uncompress(block.data(), block.size(), &unpacked_)) return unpacked_;
    }
    fail("the block at offset {} is compressed, but not as Snappy does it", offset);
  }

  static std::string_view without_restarts(std::string_view block) {
    const uint64_t count = block.size() < 4 ? 0 : load<uint32_t>(block.substr(block.size() - 4));
    if (4 * (count + 1) > block.size()) fail("a block is too short for its restart points");
    return block.substr(0, block.size() - 4 * (count + 1));
  }

  std::string_view file_;
  uint64_t spare_bytes_;
  std::string unpacked_;
};

}  // namespace

std::string encode_table(const SortedTable& table) {
  std::string file;
  const std::string data_handle = append_block(file, table);
  std::string footer = append_block(file, {});
  footer += append_block(file, {{table.rbegin()->first, data_handle}});
  footer.resize(footer_size - sizeof magic);
  append_fixed(footer, magic);
  return file + footer;
}

SortedTable decode_table(std::string_view file) {
  if (file.size() < footer_size || load<uint64_t>(file.substr(file.size() - sizeof magic)) != magic) {
    fail("it is cut short, or is not the index of a checkpoint");
  }
  TableDecoder decoder(file);
  ByteReader footer(file.substr(file.size() - footer_size));
  SortedTable unused;
  decoder.read_block(footer, unused);
  SortedTable index;
  decoder.read_block(footer, index);

  SortedTable table;
  for (const auto& [last_key, handle] : index) {
    ByteReader fields(handle);
    decoder.read_block(fields, table);
  }
  return table;
}

}  // namespace gradweave
