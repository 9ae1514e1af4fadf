// An .npz file is a zip archive of .npy files. A zip archive is read from its end: the end record points to
// the directory, whose entries point to the members. Numbers are little-endian, and one with all bits set is
// found at full width in a Zip64 record.
#include <gradweave/data/files.h>

#include "core/limit_checks.h"
#include "formats/arrays.h"
#include "text/text.h"

namespace gradweave {
namespace {

constexpr uint64_t see_zip64 = 0xFFFFFFFF;

class ZipArchive {
 public:
  explicit ZipArchive(const std::filesystem::path& path) : file_(path) {}

  std::vector<ByteStream::Member> members() const {
    const std::string directory = read_directory();
    std::vector<ByteStream::Member> found;
    // Members may overlap, so only their sum bounds the memory.
    uint64_t total = 0;
    for (std::string_view rest = directory; !rest.empty();) {
      total += std::min<uint64_t>(found.emplace_back(take_entry(rest)).size, INT64_MAX);
      check_limit(&Limits::unpacked_bytes, total, "the unpacked size of '{}'", file_.path().native());
    }
    return found;
  }

 private:
  [[noreturn]] void reject() const {
    fail("'{}' is damaged: its list of members makes no sense", file_.path().string());
  }

  std::string_view part(std::string_view record, size_t offset, size_t bytes) const {
    if (offset + bytes > record.size()) reject();
    return record.substr(offset, bytes);
  }

  uint64_t number(std::string_view record, size_t offset, size_t bytes) const {
    return unsigned_from(part(record, offset, bytes), std::endian::little);
  }

  std::string read_directory() const {
    constexpr uint64_t locator_size = 20, end_size = 22, longest_comment = 0xFFFF;
    const uint64_t tail_size = std::min(file_.size(), locator_size + end_size + longest_comment);
    const std::string tail = file_.read(file_.size() - tail_size, tail_size);
    const size_t end = tail.rfind("PK\x05\x06");
    if (end == std::string::npos || tail_size - end < end_size) {
      fail("'{}' is cut short: its list of members is missing", file_.path().string());
    }
    if (end < locator_size || part(tail, end - locator_size, 4) != "PK\x06\x07") {
      return file_.read(number(tail, end + 16, 4), number(tail, end + 12, 4));
    }
    const std::string end64 = file_.read(number(tail, end - locator_size + 8, 8), 56);
    return file_.read(number(end64, 48, 8), number(end64, 40, 8));
  }

  std::string_view zip64_field(std::string_view extras) const {
    while (!extras.empty()) {
      const std::string_view field = part(extras, 4, number(extras, 2, 2));
      if (number(extras, 0, 2) == 1) return field;
      extras.remove_prefix(4 + field.size());
    }
    reject();
  }

  ByteStream::Member take_entry(std::string_view& directory) const {
    constexpr size_t entry_size = 46, local_header_size = 30, stored = 0, deflated = 8;
    if (!directory.starts_with("PK\x01\x02")) reject();
    const std::string_view name = part(directory, entry_size, number(directory, 28, 2));
    const std::string_view extras = part(directory, entry_size + name.size(), number(directory, 30, 2));
    const std::string_view entry =
        part(directory, 0, entry_size + name.size() + extras.size() + number(directory, 32, 2));
    directory.remove_prefix(entry.size());

    const uint64_t method = number(entry, 10, 2);
    const bool encrypted = (number(entry, 8, 2) & 1) != 0;
    if (encrypted || (method != stored && method != deflated)) {
      fail("{} in '{}' is encrypted, or packed in a way that NumPy does not use", excerpt(to_utf8(name)),
           file_.path().string());
    }
    uint64_t size = number(entry, 24, 4), packed_size = number(entry, 20, 4), offset = number(entry, 42, 4);
    size_t wide_count = 0;
    for (uint64_t* value : {&size, &packed_size, &offset}) {
      if (*value == see_zip64) *value = number(zip64_field(extras), 8 * wide_count++, 8);
    }
    const std::string local = file_.read(offset, local_header_size);
    if (!local.starts_with("PK\x03\x04")) reject();
    return {.name = to_utf8(name),
            .offset = offset + local_header_size + number(local, 26, 2) + number(local, 28, 2),
            .size = size,
            .packed_size = packed_size,
            .deflated = method == deflated,
            .crc = static_cast<uint32_t>(number(entry, 16, 4))};
  }

  InputFile file_;
};

}  // namespace

std::map<std::string, Tensor> read_npz(const std::filesystem::path& path) {
  if (const ByteStream whole(path); !whole.head().starts_with("PK")) whole.reject("an .npz file");
  constexpr std::string_view extension = ".npy";
  std::map<std::string, Tensor> arrays;
  std::vector<std::string> others;
  for (const ByteStream::Member& member : ZipArchive(path).members()) {
    if (!member.name.ends_with(extension) || member.name.starts_with("__MACOSX/")) {
      others.push_back(member.name);
      continue;
    }
    ByteStream stream(path, member);
    arrays[member.name.substr(0, member.name.size() - extension.size())] = read_npy(stream);
  }
  if (arrays.empty() && !others.empty()) {
    fail("'{}' is a zip archive without NumPy arrays. It holds {}", path.string(), excerpts(others));
  }
  return arrays;
}

}  // namespace gradweave
