#include "core/file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "testing.h"

namespace fs = std::filesystem;

namespace {

/// While it lives, no file of this process can grow beyond `bytes`, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &saved_);
    const rlimit limit{bytes, saved_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &saved_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit saved_{};
};

auto entry_count(const TempFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

}  // namespace

TEST_CASE("files keep their bytes and their names") {
  const TempFolder folder;
  const fs::path path = folder / "a [b] \"c\" \\ é {}" / "file";
  const std::string bytes = std::string(200'000, '\0') + "\r\nend";
  gw::make_folder(path.parent_path());
  gw::write_file(path, "old");
  gw::write_file(path, bytes);
  CHECK(gw::read_file(path) == bytes);
  CHECK(gw::InputFile(path).read(200'002, 3) == "end");
}

TEST_CASE("a file that cannot be read is an error with its path and the reason") {
  const TempFolder folder;
  CHECK_THAT(error_of([&] { gw::read_file(folder / "none"); }), says("none': No such file"));
  CHECK_THAT(error_of([&] { gw::read_file(folder.path()); }), says("Is a directory"));
  CHECK_THAT(error_of([&] { return gw::InputFile(folder.path()); }), says("Is a directory"));

  const gw::InputFile file(folder.write("short", "12345"));
  CHECK_THAT(error_of([&] { file.read(3, 3); }), says("short' is cut short"));
  CHECK_THAT(error_of([&] { file.read(1, UINT64_MAX); }), says("is cut short"));
  fs::resize_file(file.path(), 2);
  CHECK_THAT(error_of([&] { file.read(0, 5); }), says("it shrank"));
}

TEST_CASE("a file that cannot be written is an error with its path and the reason") {
  const TempFolder folder;
  const fs::path taken = folder.write("taken", "precious");
  CHECK_THAT(error_of([&] { return gw::OutputFile(taken); }), says("taken': File exists"));
  CHECK_THAT(error_of([&] { gw::write_file(folder / "none/file", ""); }), says("none/file': No such file"));
  CHECK_THAT(error_of([&] { gw::write_file(folder.path(), ""); }), says("Is a directory"));
  CHECK_THAT(error_of([&] { gw::make_folder(taken / "inner"); }), says("cannot create the folder"));
  CHECK(gw::read_file(taken) == "precious");
  CHECK(entry_count(folder) == 1);
}

TEST_CASE("a full disk leaves whole files") {
  const TempFolder folder;
  const fs::path model = folder.write("model", "old");
  gw::OutputFile log(folder / "log");
  log.append("record;");
  std::string replacing;
  std::string appending;
  {
    const FileSizeLimit limit(10);
    replacing = error_of([&] { gw::write_file(model, "a much longer model"); });
    appending = error_of([&] { log.append("too long;"); });
  }
  log.append("next;");
  CHECK_THAT(replacing, says("model': File too large"));
  CHECK_THAT(appending, says("log': File too large"));
  CHECK(gw::read_file(model) == "old");
  CHECK(gw::read_file(log.path()) == "record;next;");
  CHECK(entry_count(folder) == 2);
}

TEST_CASE("replacing a file keeps its permissions and the links to it") {
  const TempFolder folder;
  const fs::path real = folder.write("real", "old");
  fs::permissions(real, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real", folder / "link");
  gw::write_file(folder / "link", "new");
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(gw::read_file(real) == "new");
  CHECK(fs::status(real).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("a pipe is written and read, and never replaced") {
  const TempFolder folder;
  const fs::path pipe = folder / "pipe";
  REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
  CHECK_THAT(error_of([&] { return gw::InputFile(pipe); }), says("not a regular file"));
  CHECK_THAT(error_of([&] { const gw::AtomicFile file(pipe); }), says("not a regular file"));
  const std::jthread writer([&] { gw::write_file(pipe, "through"); });
  CHECK(gw::read_file(pipe) == "through");
  CHECK(fs::is_fifo(pipe));
}

TEST_CASE("warnings go to the sink that is set") {
  const CapturedWarnings outer;
  {
    const CapturedWarnings inner;
    gw::warn("first");
    CHECK(inner.messages == std::vector<std::string>{"first"});
  }
  gw::warn("second");
  CHECK(outer.messages == std::vector<std::string>{"second"});
}
