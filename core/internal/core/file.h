// The file layer: every read and write of the library goes through here. Failures throw Error, with the
// path and the system's reason.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace gradweave {

/// An open file descriptor and the path that messages call it by.
class FileHandle {
 public:
  FileHandle(std::filesystem::path path, int flags, std::string_view verb);
  FileHandle(FileHandle&& other) noexcept;
  FileHandle& operator=(FileHandle&& other) noexcept;
  ~FileHandle();

  const std::filesystem::path& path() const { return path_; }

 protected:
  std::filesystem::path path_;
  int descriptor_;
};

/// A regular file, for reading at any offset from any thread.
class InputFile : public FileHandle {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// As of when it was opened.
  uint64_t size() const { return size_; }
  /// Throws "is cut short" if the file ends first; the second form does so before it allocates.
  void read(uint64_t offset, void* into, size_t bytes) const;
  std::string read(uint64_t offset, uint64_t bytes) const;

  /// Whether no process holds a lock on it. This one then does.
  bool try_to_hold() const;

 private:
  void check_range(uint64_t offset, uint64_t bytes) const;

  uint64_t size_ = 0;
};

/// A new file, written without a buffer. Never opens one that exists.
class OutputFile : public FileHandle {
 public:
  explicit OutputFile(const std::filesystem::path& path) : OutputFile(path, path) {}
  /// Messages about writing call the file `final_path`.
  OutputFile(const std::filesystem::path& path, std::filesystem::path final_path);

  /// If this fails, the file is cut back to what it held before.
  void append(std::string_view bytes);
  void sync();
  /// Holds a lock on the file while it is open. False if the file was deleted first.
  bool hold();
  uint64_t size() const { return size_; }

 private:
  std::filesystem::path final_path_;
  uint64_t size_ = 0;
};

/// Written under a temporary name, so that `path` always holds a whole file, the old or the new. A symbolic
/// link is followed and the old file's permissions are kept. Only a regular file is ever replaced.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Removes the temporary file unless it was committed.
  ~AtomicFile();

  OutputFile& file() { return temporary_; }
  /// Syncs the file, renames it and syncs the folder.
  void commit();

 private:
  std::filesystem::path path_;
  OutputFile temporary_;
  bool committed_ = false;
};

/// Deletes the temporary files of AtomicFiles whose processes were killed, each after a call of `visit`.
void remove_abandoned_files(const std::filesystem::path& folder,
                            const std::function<void(const InputFile&)>& visit);

/// Makes the folder, and holds it against all other locks on it until it is destroyed or the process ends.
class FolderLock : public FileHandle {
 public:
  /// Nothing if another holds it.
  static std::optional<FolderLock> acquire(const std::filesystem::path& folder);

 private:
  using FileHandle::FileHandle;
};

/// For a file that is one record, within the limit on those. Also reads pipes.
std::string read_file(const std::filesystem::path& path);
/// Atomic, unless `path` is a pipe or a device.
void write_file(const std::filesystem::path& path, std::string_view bytes);
/// Replaces `to`, and syncs its folder.
void rename_file(const std::filesystem::path& from, const std::filesystem::path& to);
/// Makes the folder and its parents where they are missing.
void make_folder(const std::filesystem::path& path);

}  // namespace gradweave
