// What a file says never leads the library to other files.
#include <sys/inotify.h>
#include <unistd.h>

#include "files.h"
#include "graph/graph_text.h"

namespace {

/// Notices any opening, change or removal of a folder's files.
class Watch {
 public:
  explicit Watch(const fs::path& folder) {
    REQUIRE(inotify_add_watch(events_, folder.c_str(), IN_ALL_EVENTS) >= 0);
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { close(events_); }

  bool saw_anything() const {
    std::array<char, 4096> buffer{};
    return read(events_, buffer.data(), buffer.size()) > 0;
  }

 private:
  int events_ = inotify_init1(IN_NONBLOCK);
};

}  // namespace

TEST_CASE("loading and running a graph touches no file that it names") {
  const TempFolder folder;
  const std::string path = folder.write("secret", "1234").string();
  const std::string names = attr("memory_region_name", "s: '" + path + "'") +
                            attr("output_stream", "s: 'file://" + path + "'") +
                            attr("filename", "s: '" + path + "'") + attr("dtype", "type: DT_STRING");
  Names types{"ReadFile",
              "WriteFile",
              "Save",
              "SaveV2",
              "Restore",
              "RestoreV2",
              "MergeV2Checkpoints",
              "ImmutableConst",
              "PrintV2",
              "MatchingFiles",
              "TextLineDataset",
              "InitializeTableFromTextFileV2",
              "CreateSummaryFileWriter"};
  const size_t file_op_count = types.size();
  for (const gw::OpDef* op : gw::builtin_ops()) types.emplace_back(op->type);

  const Watch watch(folder.path());
  for (size_t index = 0; index < types.size(); ++index) {
    CAPTURE(types[index]);
    const gw::Graph g = gw::parse_graph(constant("path", "DT_STRING", "", "string_val: '" + path + "'") +
                                        node("op", types[index], {"path"}, names));
    const std::string error = error_of([&] { gw::Session(g).run(g.node("op")); });
    if (index < file_op_count) CHECK_THAT(error, says("cannot run") && says(types[index]));
  }
  CHECK_FALSE(watch.saw_anything());
  CHECK(content_of(path) == "1234");
  CHECK(watch.saw_anything());
}

TEST_CASE("no state file makes a saver delete or change anything outside its folder") {
  const TempFolder root;
  const CapturedWarnings warnings;
  const gw::Graph g;
  variable_of(g, "v", vector_of({1, 2}));
  const gw::Session session(g);
  const fs::path outside = gw::Saver(session, root / "other").save({.step = 1});
  const Names before = files_in(root / "other");
  const std::string data = content_of(outside.string() + ".index");

  const std::string listed =
      GENERATE_COPY(outside.string(), std::string("../other/model.ckpt-1"), std::string("link/model.ckpt-1"),
                    std::string("./../other/model.ckpt-1"), std::string("../other/*"), std::string(".."));
  CAPTURE(listed);
  root.write("own/checkpoint",
             "model_checkpoint_path: '" + listed + "' all_model_checkpoint_paths: '" + listed + "'");
  fs::create_directory_symlink(root / "other", root / "own/link");
  gw::Saver saver(session, root / "own", {.keep = 1});
  saver.resume();
  for (const int64_t step : {1, 2, 3}) saver.save({.step = step});
  CHECK(gw::find_checkpoints(root / "own") == std::vector{root / "own/model.ckpt-3"});
  CHECK(files_in(root / "other") == before);
  CHECK(content_of(outside.string() + ".index") == data);
}
