#include "core/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <random>
#include <utility>

#include "core/limit_checks.h"

namespace gradweave {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view temporary_stem = ".gradweave-";
constexpr std::string_view temporary_ending = ".tmp";

[[noreturn]] void fail_with(int code, std::string_view verb, const fs::path& path) {
  fail("cannot {} '{}': {}", verb, path.string(), std::generic_category().message(code));
}

/// Repeats a system call that a signal interrupts.
template <class Call>
auto uninterrupted(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

class Folder : FileHandle {
 public:
  explicit Folder(const fs::path& path) : FileHandle(path.empty() ? "." : path, O_RDONLY, "open") {}
  void sync() const {
    // Some file systems cannot sync a folder, and say so with EINVAL.
    if (::fsync(descriptor_) != 0 && errno != EINVAL) fail_with(errno, "sync", path_);
  }
};

/// Returns 0, or the code of the failure.
int write_fully(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = uninterrupted([&] { return ::write(descriptor, bytes.data(), bytes.size()); });
    if (count < 0) return errno;
    bytes.remove_prefix(count);
  }
  return 0;
}

class Stream : FileHandle {
 public:
  using FileHandle::FileHandle;
  void write_all(std::string_view bytes) const {
    if (const int code = write_fully(descriptor_, bytes)) fail_with(code, "write", path_);
  }
  std::string read_all(uint64_t expected_size) const {
    std::string bytes;
    bytes.reserve(expected_size);
    std::array<char, 1 << 16> block{};
    while (const ssize_t count =
               uninterrupted([&] { return ::read(descriptor_, block.data(), block.size()); })) {
      if (count < 0) fail_with(errno, "read", path_);
      check_limit(&Limits::record_bytes, bytes.size() + count, "the size of '{}'", path_.string());
      bytes.append(block.data(), count);
    }
    return bytes;
  }
};

/// The file that writing to `path` replaces or creates.
fs::path destination(const fs::path& path) {
  std::error_code problem;
  const fs::file_status status = fs::status(path, problem);
  if (!fs::exists(status)) return path;
  if (fs::is_directory(status)) fail_with(EISDIR, "write", path);
  if (!fs::is_regular_file(status)) fail("cannot write '{}': it is not a regular file", path.string());
  fs::path resolved = fs::is_symlink(path, problem) ? fs::canonical(path, problem) : path;
  if (problem) fail_with(problem.value(), "write", path);
  return resolved;
}

OutputFile create_beside(const fs::path& path) {
  const fs::path folder = path.parent_path();
  if (::access(folder.empty() ? "." : folder.c_str(), W_OK) != 0) fail_with(errno, "write", path);
  for (;;) {
    const std::string name =
        fmt::format("{}{}-{:08x}{}", temporary_stem, ::getpid(), std::random_device()(), temporary_ending);
    // The lock shows that the writer lives. A process id would not, since containers reuse them.
    if (OutputFile file(folder / name, path); file.hold()) return file;
  }
}

}  // namespace

FileHandle::FileHandle(fs::path path, int flags, std::string_view verb)
    : path_(std::move(path)),
      descriptor_(uninterrupted([&] { return ::open(path_.c_str(), flags | O_CLOEXEC, 0666); })) {
  if (descriptor_ < 0) fail_with(errno, verb, path_);
}

FileHandle::FileHandle(FileHandle&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

FileHandle& FileHandle::operator=(FileHandle&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

FileHandle::~FileHandle() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(const fs::path& path) : FileHandle(path, O_RDONLY | O_NONBLOCK, "read") {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail_with(errno, "read", path_);
  if (S_ISDIR(status.st_mode)) fail_with(EISDIR, "read", path_);
  if (!S_ISREG(status.st_mode)) fail("cannot read '{}': it is not a regular file", path_.string());
  size_ = status.st_size;
}

bool InputFile::try_to_hold() const { return ::flock(descriptor_, LOCK_SH | LOCK_NB) == 0; }

void InputFile::check_range(uint64_t offset, uint64_t bytes) const {
  if (offset > size_ || bytes > size_ - offset) {
    fail("'{}' is cut short: {} bytes are needed at offset {}, but it has {}", path_.string(), bytes, offset,
         size_);
  }
}

void InputFile::read(uint64_t offset, void* into, size_t bytes) const {
  check_range(offset, bytes);
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = uninterrupted([&] {
      return ::pread(descriptor_, static_cast<char*>(into) + done, bytes - done,
                     static_cast<off_t>(offset + done));
    });
    if (count < 0) fail_with(errno, "read", path_);
    if (count == 0) fail("'{}' is cut short: it shrank while it was being read", path_.string());
    done += count;
  }
}

std::string InputFile::read(uint64_t offset, uint64_t bytes) const {
  check_range(offset, bytes);
  std::string content(bytes, '\0');
  read(offset, content.data(), content.size());
  return content;
}

OutputFile::OutputFile(const fs::path& path, fs::path final_path)
    : FileHandle(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, "create"),
      final_path_(std::move(final_path)) {}

void OutputFile::append(std::string_view bytes) {
  if (const int code = write_fully(descriptor_, bytes)) {
    const bool cut_back = ::ftruncate(descriptor_, static_cast<off_t>(size_)) == 0;
    fail_with(code, cut_back ? "write" : "write or repair", final_path_);
  }
  size_ += bytes.size();
}

bool OutputFile::hold() {
  // A file system without locks is no reason not to write.
  uninterrupted([&] { return ::flock(descriptor_, LOCK_EX); });
  struct stat status {};
  return ::fstat(descriptor_, &status) != 0 || status.st_nlink > 0;
}

void OutputFile::sync() {
  if (::fsync(descriptor_) != 0) fail_with(errno, "sync", final_path_);
}

AtomicFile::AtomicFile(const fs::path& path) : path_(destination(path)), temporary_(create_beside(path_)) {
  struct stat old {};
  // A file system without permissions refuses this, which is no reason to lose the file.
  if (::stat(path_.c_str(), &old) == 0) ::chmod(temporary_.path().c_str(), old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!committed_) ::unlink(temporary_.path().c_str());
}

void AtomicFile::commit() {
  temporary_.sync();
  rename_file(temporary_.path(), path_);
  committed_ = true;
}

void remove_abandoned_files(const fs::path& folder, const std::function<void(const InputFile&)>& visit) {
  std::error_code problem;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, problem);
       !problem && entry != fs::directory_iterator(); entry.increment(problem)) {
    const std::string name = entry->path().filename().string();
    if (!name.starts_with(temporary_stem) || !name.ends_with(temporary_ending)) continue;
    std::optional<InputFile> file;
    try {
      file.emplace(entry->path());
    } catch (const Error&) {
      continue;  // Its writer has just renamed it, or it is another user's.
    }
    if (!file->try_to_hold()) continue;
    visit(*file);
    ::unlink(entry->path().c_str());
  }
}

std::optional<FolderLock> FolderLock::acquire(const fs::path& folder) {
  make_folder(folder);
  FolderLock lock(folder, O_RDONLY | O_DIRECTORY, "open");
  // A file system without locks is no reason not to train.
  if (::flock(lock.descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return std::nullopt;
  return lock;
}

std::string read_file(const fs::path& path) {
  std::error_code unknown;
  const uint64_t size = fs::file_size(path, unknown);
  if (!unknown) check_limit(&Limits::record_bytes, size, "'{}', a file of {} bytes,", path.string(), size);
  return Stream(path, O_RDONLY, "read").read_all(unknown ? 0 : size);
}

void write_file(const fs::path& path, std::string_view bytes) {
  if (std::error_code ignored; fs::is_other(path, ignored))
    return Stream(path, O_WRONLY, "write").write_all(bytes);
  AtomicFile atomic(path);
  atomic.file().append(bytes);
  atomic.commit();
}

void rename_file(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) fail_with(errno, "write", to);
  Folder(to.parent_path()).sync();
}

void make_folder(const fs::path& path) {
  std::error_code problem;
  if (!path.empty()) fs::create_directories(path, problem);
  if (problem) fail_with(problem.value(), "create the folder", path);
}

}  // namespace gradweave
