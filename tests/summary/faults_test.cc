// A kill and a full disk at every single call that changes a file.
#include <thread>

#include "faulty_disk.h"
#include "files.h"

#ifdef GRADWEAVE_HAS_APPS
#include "support/remote_file.h"
#endif

namespace {

using FolderAction = std::function<void(const fs::path&)>;

/// Tries `change` on the folder that `prepare` fills, and calls `version_in` on every state that a kill or a
/// full disk could leave. That must be 1 for the old version or 2 for the new one, and 2 if no error was
/// thrown.
void check_every_fault(const FolderAction& prepare, const FolderAction& change,
                       const std::function<int(const fs::path&)>& version_in) {
  const TempFolder root;
  const CapturedWarnings warnings;
  auto copy = [&, count = 0](const fs::path& folder) mutable {
    fs::path twin = root / std::to_string(count++);
    fs::copy(folder, twin, fs::copy_options::recursive);
    return twin;
  };
  fs::create_directory(root / "start");
  prepare(root / "start");

  // A kill leaves the files as they are at that moment.
  std::vector<fs::path> moments;
  const fs::path watched = copy(root / "start");
  {
    const FaultyDisk disk([&] {
      moments.push_back(copy(watched));
      return true;
    });
    change(watched);
  }
  moments.push_back(watched);
  std::vector<int> versions;
  for (const fs::path& moment : moments) versions.push_back(version_in(moment));
  CHECK(versions.front() == 1);
  CHECK(versions.back() == 2);
  CHECK(std::ranges::is_sorted(versions));

  for (size_t good_calls = 0; good_calls + 1 < moments.size(); ++good_calls) {
    CAPTURE(good_calls);
    const fs::path folder = copy(root / "start");
    const std::string error = error_of([&] {
      const FaultyDisk disk([&, calls = size_t{0}]() mutable { return calls++ < good_calls; });
      change(folder);
    });
    REQUIRE(version_in(folder) == (error == "(no error)" ? 2 : versions[good_calls]));
    if (error != "(no error)") REQUIRE_THAT(error, says("No space left on device"));
    for (const std::string& name : files_in(folder)) REQUIRE_FALSE(name.ends_with(".tmp"));
    change(folder);
    REQUIRE(version_in(folder) == 2);
  }
}

/// Two variables, whose every element is the version.
gw::Session session_at(int version) {
  const gw::Graph g;
  for (const char* key : {"a", "b"}) variable_of(g, key, vector_of(Floats(50, static_cast<float>(version))));
  return gw::Session(g);
}

int version_of(const gw::Tensor& a, const gw::Tensor& b) {
  REQUIRE(a.to_vector<float>() == b.to_vector<float>());
  return a.to_vector<int>()[0];
}

}  // namespace

TEST_CASE("whatever stops a save, the last whole checkpoint loads") {
  const int64_t new_step = GENERATE(1, 2);
  check_every_fault([](const fs::path& folder) { gw::Saver(session_at(1), folder).save({.step = 1}); },
                    [&](const fs::path& folder) {
                      gw::Session session = session_at(0);
                      gw::Saver saver(session, folder, {.keep = 1});
                      saver.resume();
                      for (const gw::Variable& variable : session.graph().variables())
                        session.set_value(variable, vector_of(Floats(50, 2)));
                      saver.save({.step = new_step});
                    },
                    [](const fs::path& folder) {
                      const gw::Checkpoint latest(folder);
                      CHECK(gw::import_graph(folder).variables().size() == 2);
                      return version_of(latest.read("a"), latest.read("b"));
                    });
}

TEST_CASE("whatever stops an export, the old or the new frozen graph loads") {
  const auto export_version = [](int version) {
    return [version](const fs::path& folder) {
      gw::Session session = session_at(version);
      export_graph(freeze(session, {session.graph().tensor("a"), session.graph().tensor("b")}),
                   folder / "g.pb");
    };
  };
  check_every_fault(export_version(1), export_version(2), [](const fs::path& folder) {
    const gw::Graph g = gw::import_graph(folder / "g.pb");
    return version_of(g.tensor("a").known_value(), g.tensor("b").known_value());
  });
}

TEST_CASE("whatever stops a projector update, the config names whole files that belong together") {
  const auto project_version = [](int version) {
    return [version](const fs::path& folder) {
      const Names labels(40, std::to_string(version));
      summary::project(folder, "e", gw::Tensor::of({40, 2}, std::vector(80, version)), 0, {.labels = labels});
    };
  };
  check_every_fault(project_version(1), project_version(2), [](const fs::path& folder) {
    const std::string config = content_of(folder / "projector_config.pbtxt");
    const auto file_of = [&](const std::string& field) {
      const size_t start = config.find('"', config.find(field)) + 1;
      return content_of(folder / config.substr(start, config.find('"', start) - start));
    };
    const std::string labels = file_of("metadata_path");
    REQUIRE(std::ranges::count(labels, labels.at(0)) == 40);
    REQUIRE(std::ranges::count(file_of("tensor_path"), labels[0]) == 80);
    return labels[0] - '0';
  });
}

#ifdef GRADWEAVE_HAS_APPS
TEST_CASE("whatever stops a download, the cache holds the old file or the whole new one") {
  const TempFolder source;
  const auto download_version = [&](char version) {
    const std::string content(3000, version);
    const std::string url =
        "file://" + source.write(version + std::string("/set"), content).parent_path().string();
    const char* md5 =
        version == '1' ? "2a64ce8f9ca62a8aa34c6190d29a31b6" : "7e7f65f6ae1f3c25e7ad3df9f7311577";
    return [url, md5](const fs::path& folder) { gw::apps::download_into(folder, {"set", 3000, md5}, {url}); };
  };
  check_every_fault(download_version('1'), download_version('2'), [](const fs::path& folder) {
    const std::string content = content_of(folder / "set");
    REQUIRE(content == std::string(3000, content.at(0)));
    return content[0] - '0';
  });
}
#endif

TEST_CASE("a full disk is reported, leaves the event file whole, and loses nothing once there is room") {
  const TempFolder folder;
  summary::Writer writer(folder.path(), {.flush_seconds = 1000});
  writer.scalar("x", 1, 1);
  writer.flush();
  for (const int64_t step : {2, 3, 4}) writer.scalar("x", 1, step);
  {
    const FaultyDisk disk([calls = 0]() mutable { return calls++ == 0; });
    CHECK_THAT(error_of([&] { writer.flush(); }), says("No space left on device") && says("tfevents"));
  }
  CHECK(steps_of(folder.path(), "x") == std::vector<int64_t>{1});
  writer.flush();
  CHECK(steps_of(folder.path(), "x") == std::vector<int64_t>{1, 2, 3, 4});
}

TEST_CASE("a failure in the background is thrown by a later call, and one at the end is a warning") {
  const TempFolder folder;
  const CapturedWarnings warnings;
  std::optional<summary::Writer> writer(std::in_place, folder.path(),
                                        summary::WriterOptions{.flush_seconds = 0.001});
  const FaultyDisk disk([] { return false; });
  std::string error = "(no error)";
  for (int step = 0; step < 10'000 && error == "(no error)"; ++step) {
    error = error_of([&] { writer->scalar("x", 1, step); });
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  CHECK_THAT(error, says("No space left on device"));
  writer.reset();
  CHECK_THAT(warnings.messages.at(0), says("bytes of events are lost"));
}
