#pragma once

#include <memory>

#include "core/file.h"

struct z_stream_s;

namespace gradweave {

/// Reads a file, or a member of a zip archive, from start to end, and unpacks it on the way.
class ByteStream {
 public:
  /// The whole file, which is unpacked if it begins as gzip does.
  explicit ByteStream(const std::filesystem::path& path);

  struct Member {
    std::string name;
    uint64_t offset = 0;
    uint64_t size = 0;
    uint64_t packed_size = 0;
    bool deflated = false;
    uint32_t crc = 0;
  };
  ByteStream(const std::filesystem::path& archive, const Member& member);

  /// For messages: "'a.npy'" or "'x.npy' in 'a.npz'".
  const std::string& name() const { return name_; }

  /// The first bytes, fewer only if the content is shorter. They stay to be read.
  std::string_view head() const { return head_; }
  /// Throws if the rest cannot or may not hold `bytes`. Call it before allocating what a header asks for.
  void expect(uint64_t bytes) const;
  void read(void* into, size_t bytes);
  std::string read(size_t bytes);
  /// For a whole file only.
  std::string read_rest();
  /// Throws if the checksum is wrong, or if anything is left but what begins with `sequel`. Says if that is.
  bool finish(std::string_view sequel = {});

  /// Throws that the content is not `wanted` ("an IDX file"), and says what it is if that can be told.
  [[noreturn]] void reject(std::string_view wanted) const;
  /// These do so only if it can be told; the second lets an empty file and a web page pass.
  void reject_if_foreign(std::string_view wanted) const;
  void reject_unless_text() const;

 private:
  struct EndInflate {
    void operator()(z_stream_s* stream) const;
  };

  void start(int window_bits);
  size_t read_some(char* into, size_t bytes);
  size_t produce(char* into, size_t bytes);
  size_t inflate_some(char* into, size_t bytes);
  /// Returns the whole size.
  uint64_t skip_rest();
  void check_unpacked(uint64_t bytes) const;
  bool at_gzip_member(uint64_t offset) const;

  InputFile file_;
  std::string name_;
  uint64_t offset_ = 0;
  uint64_t end_ = 0;
  uint64_t largest_size_ = 0;
  uint64_t position_ = 0;
  std::string head_;

  std::unique_ptr<z_stream_s, EndInflate> inflater_;
  std::string packed_;
  bool unpacked_all_ = false;

  bool is_member_ = false;
  uint32_t stored_crc_ = 0;
  uint32_t crc_ = 0;
};

}  // namespace gradweave
