#include "checkpoint/bundle/table.h"

#include <snappy.h>

#include "testing.h"
#include "wire/bytes.h"
#include "wire/crc32c.h"

namespace {

/// Appends a block with one short entry, and returns its handle.
std::string append_packed(std::string& file, const std::string& key, const std::string& value, char method) {
  const std::string plain = gw::encode_table({{key, value}}).substr(0, key.size() + value.size() + 11);
  std::string block, handle;
  snappy::Compress(plain.data(), plain.size(), &block);
  gw::append_varint(handle, file.size());
  gw::append_varint(handle, block.size());
  file += block += method;
  gw::append_fixed(file, gw::mask_crc(gw::crc32c(block)));
  return handle;
}

std::string packed_table(const std::string& value, char method) {
  std::string file;
  const std::string data = append_packed(file, "key", value, method);
  std::string footer = append_packed(file, "filter", "", method);
  footer += append_packed(file, "key", data, method);
  footer.resize(40);
  const std::string plain = gw::encode_table({{"key", ""}});
  return file + footer + plain.substr(plain.size() - 8);
}

}  // namespace

TEST_CASE("an index may be compressed with Snappy, and in no other way") {
  const std::string value(100, 'v');
  CHECK(gw::decode_table(packed_table(value, 1)) == gw::SortedTable{{"key", value}});
  CHECK_THAT(error_of([&] { gw::decode_table(packed_table(value, 2)); }), says("not as Snappy does it"));
}
