// An event file is a bare sequence of records:
//
//     u64 length | u32 masked CRC of the length | payload | u32 masked CRC of the payload
#pragma once

#include <gradweave/summary/events.h>

#include "core/file.h"

namespace gradweave::summary {

void append_record(std::string& bytes, std::string_view payload);

/// Whether `bytes` begin with a record's length and its checksum.
bool starts_with_record(std::string_view bytes);

/// The files of one folder that TensorBoard takes for event files, in the order in which it reads them.
std::vector<std::filesystem::path> event_files_in(const std::filesystem::path& folder);
/// Each folder at or below `root` that has some, in order of name.
std::vector<std::filesystem::path> run_folders_in(const std::filesystem::path& root);

class RecordReader {
 public:
  explicit RecordReader(const std::filesystem::path& path) : file_(path) {}

  /// The next payload, which is valid until the next call, or nothing after the last whole one.
  std::optional<std::string_view> next();
  /// Stops at the record that `next` gave last, whose payload makes no sense.
  void reject();

  const std::filesystem::path& path() const { return file_.path(); }
  FileEnd end() const { return end_; }
  uint64_t offset() const { return offset_; }

 private:
  std::string_view buffered(uint64_t count);

  InputFile file_;
  FileEnd end_ = FileEnd::whole;
  uint64_t offset_ = 0;
  uint64_t previous_offset_ = 0;
  std::string buffer_;
  uint64_t buffer_offset_ = 0;
};

}  // namespace gradweave::summary
