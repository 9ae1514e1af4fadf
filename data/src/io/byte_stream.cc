#include "io/byte_stream.h"

#include <zlib.h>

#include "core/limit_checks.h"
#include "text/text.h"

namespace gradweave {
namespace {

using namespace std::string_view_literals;

constexpr size_t block_size = size_t{1} << 18;
constexpr size_t head_size = 512;
constexpr uint64_t largest_uncounted = uint64_t{1} << 26;
/// Deflate cannot pack better than this.
constexpr uint64_t best_packing_ratio = 1032;

constexpr std::string_view empty_file = "empty", web_page = "a web page";

/// What people end up with in place of the data that they meant to download or export.
std::string_view recognise(std::string_view head) {
  if (head.empty()) return empty_file;
  constexpr std::pair<std::string_view, std::string_view> signatures[] = {
      {"PK\x03\x04", "a zip archive or a spreadsheet"},
      {"\xD0\xCF\x11\xE0", "a spreadsheet or another Office file"},
      {"\x93NUMPY", "a NumPy array"},
      {"\x89HDF", "an HDF5 file"},
      {"\x89PNG", "a PNG picture"},
      {"%PDF-", "a PDF file"},
      {"\xFD\x37zXZ", "packed with xz"},
      {"\x1F\x8B", "packed twice with gzip"},
      {"version https://git-lfs", "a Git LFS pointer, and 'git lfs pull' fetches the data"},
  };
  for (const auto& [signature, kind] : signatures) {
    if (head.starts_with(signature)) return kind;
  }
  if (head.starts_with(utf8_mark)) head.remove_prefix(utf8_mark.size());
  const std::string start = lower_case(trim(head));
  for (const std::string_view tag : {"<!doctype", "<html", "<head", "<?xml", "<!--", "<body"}) {
    if (start.starts_with(tag)) return web_page;
  }
  return head.starts_with("\0\0"sv) ? "a binary file" : "";
}

}  // namespace

void ByteStream::EndInflate::operator()(z_stream_s* stream) const {
  inflateEnd(stream);
  delete stream;
}

ByteStream::ByteStream(const std::filesystem::path& path)
    : file_(path), name_(fmt::format("'{}'", path.string())), end_(file_.size()) {
  start(at_gzip_member(0) ? MAX_WBITS + 16 : 0);
}

ByteStream::ByteStream(const std::filesystem::path& archive, const Member& member)
    : file_(archive),
      name_(fmt::format("'{}' in '{}'", member.name, archive.string())),
      offset_(member.offset),
      end_(member.offset + member.packed_size),
      is_member_(true),
      stored_crc_(member.crc) {
  if (offset_ > file_.size() || member.packed_size > file_.size() - offset_) fail("{} is cut short", name_);
  start(member.deflated ? -MAX_WBITS : 0);
  largest_size_ = std::min(largest_size_, member.size);
}

/// `window_bits` is zlib's way to name the wrapping; 0 stands for bytes that are not packed.
void ByteStream::start(int window_bits) {
  largest_size_ = end_ - offset_;
  if (window_bits != 0) {
    largest_size_ *= best_packing_ratio;
    inflater_.reset(new z_stream{});
    if (inflateInit2(inflater_.get(), window_bits) != Z_OK) fail("out of memory while unpacking {}", name_);
  }
  head_.resize(head_size);
  size_t filled = 0;
  while (const size_t count = produce(head_.data() + filled, head_size - filled)) filled += count;
  head_.resize(filled);
}

bool ByteStream::at_gzip_member(uint64_t offset) const {
  return !is_member_ && end_ - offset >= 2 && file_.read(offset, 2) == "\x1F\x8B";
}

size_t ByteStream::inflate_some(char* into, size_t bytes) {
  z_stream& stream = *inflater_;
  stream.next_out = reinterpret_cast<Bytef*>(into);
  stream.avail_out = static_cast<uInt>(bytes);
  while (stream.avail_out == bytes && !unpacked_all_) {
    if (stream.avail_in == 0) {
      packed_ = file_.read(offset_, std::min<uint64_t>(block_size, end_ - offset_));
      offset_ += packed_.size();
      stream.next_in = reinterpret_cast<Bytef*>(packed_.data());
      stream.avail_in = static_cast<uInt>(packed_.size());
    }
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_STREAM_END) {
      // Parallel packers write several gzip members in a row.
      unpacked_all_ = !at_gzip_member(offset_ - stream.avail_in);
      inflateReset(&stream);
    } else if (status == Z_BUF_ERROR) {
      fail("{} is cut short: its packed data stops in the middle", name_);
    } else if (status != Z_OK) {
      fail("{} is damaged: {}", name_, stream.msg ? stream.msg : "it cannot be unpacked");
    }
  }
  return bytes - stream.avail_out;
}

size_t ByteStream::produce(char* into, size_t bytes) {
  size_t count = std::min(bytes, block_size);
  if (count == 0) return 0;
  if (inflater_) {
    count = inflate_some(into, count);
  } else {
    count = std::min<uint64_t>(count, end_ - offset_);
    file_.read(offset_, into, count);
    offset_ += count;
  }
  if (is_member_) crc_ = crc32(crc_, reinterpret_cast<const Bytef*>(into), static_cast<uInt>(count));
  return count;
}

size_t ByteStream::read_some(char* into, size_t bytes) {
  const size_t count = position_ < head_.size() ? head_.copy(into, bytes, position_) : produce(into, bytes);
  position_ += count;
  return count;
}

void ByteStream::expect(uint64_t bytes) const {
  if (position_ > largest_size_ || bytes > largest_size_ - position_) {
    fail("{} is cut short: it is too small for the {} bytes that its header announces", name_, bytes);
  }
  check_unpacked(position_ + bytes);
}

void ByteStream::check_unpacked(uint64_t bytes) const {
  if (inflater_) check_limit(&Limits::unpacked_bytes, bytes, "the unpacked size of {}", name_);
}

void ByteStream::read(void* into, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const size_t count = read_some(static_cast<char*>(into) + done, bytes - done);
    if (count == 0)
      fail("{} is cut short: {} more bytes should follow byte {}", name_, bytes - done, position_);
    done += count;
  }
}

std::string ByteStream::read(size_t bytes) {
  expect(bytes);
  std::string content(bytes, '\0');
  read(content.data(), bytes);
  return content;
}

uint64_t ByteStream::skip_rest() {
  for (std::string block(block_size, '\0'); read_some(block.data(), block.size()) > 0;)
    check_unpacked(position_);
  return position_;
}

std::string ByteStream::read_rest() {
  std::string content;
  content.reserve(end_ - offset_ + head_.size());
  std::string block(block_size, '\0');
  while (const size_t count = read_some(block.data(), block.size())) {
    check_unpacked(position_);
    // Gzip does not announce its size. Unpacking twice finds one that is too large before it fills the
    // memory.
    if (inflater_ && position_ > largest_uncounted && position_ > content.capacity()) {
      content.reserve(ByteStream(file_.path()).skip_rest());
    }
    content.append(block, 0, count);
  }
  return content;
}

bool ByteStream::finish(std::string_view sequel) {
  std::string rest(std::max<size_t>(sequel.size(), 1), '\0');
  size_t size = 0;
  for (size_t count = 1; count > 0 && size < rest.size(); size += count)
    count = read_some(&rest[size], rest.size() - size);
  if (size > 0 && rest != sequel) fail("{} is damaged: it holds more than its header announces", name_);
  if (size > 0) skip_rest();
  if (is_member_ && crc_ != stored_crc_) fail("{} is damaged: its checksum is wrong", name_);
  return size > 0;
}

void ByteStream::reject(std::string_view wanted) const {
  reject_if_foreign(wanted);
  fail("{} is not {}", name_, wanted);
}

void ByteStream::reject_if_foreign(std::string_view wanted) const {
  const std::string_view kind = recognise(head_);
  if (!kind.empty()) fail("{} is not {}: it is {}", name_, wanted, kind);
}

void ByteStream::reject_unless_text() const {
  if (const std::string_view kind = recognise(head_); kind != empty_file && kind != web_page)
    reject_if_foreign("a text file");
}

}  // namespace gradweave
