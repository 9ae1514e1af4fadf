#include <unistd.h>

#include "core/file.h"
#include "files.h"

namespace {

/// A variable that takes a random walk.
struct Walk {
  gw::Graph graph;
  gw::Variable place = gw::variable(graph, "place", {4}, gw::init::normal(1));
  gw::Node step = gw::assign(place, place + gw::random_normal(graph, {4})).node();
  gw::Session session{graph};

  Floats after(int steps) {
    for (int count = 0; count < steps; ++count) session.run(step);
    return session.value(place).to_vector<float>();
  }
};

Names checkpoints_in(const fs::path& folder) {
  Names names;
  for (const fs::path& prefix : gw::find_checkpoints(folder)) names.push_back(prefix.filename().string());
  return names;
}

}  // namespace

TEST_CASE("a resume gives back the progress, and goes on with the same random numbers") {
  const TempFolder folder;
  Walk first;
  gw::Saver saver(first.session, folder / "new");
  CHECK_FALSE(saver.resume());
  first.after(5);
  saver.save({.step = 5, .numbers = {{"offset", -3}}, .tensors = {{"sums", vector_of({1, 2})}}});
  const Floats expected = first.after(5);

  Walk second;
  const gw::Progress progress = gw::Saver(second.session, folder / "new").resume().value();
  CHECK(progress.step == 5);
  CHECK(progress.numbers == std::map<std::string, int64_t>{{"offset", -3}});
  CHECK(progress.tensors.at("sums").to_vector<float>() == Floats{1, 2});
  CHECK(second.after(5) == expected);

  restore(first.session, gw::Checkpoint(folder / "new"));
  CHECK(first.after(5) == expected);
}

TEST_CASE("a saver keeps its last few, and leaves what it did not write") {
  const TempFolder folder;
  Walk walk;
  gw::Saver(walk.session, folder.path()).save({.step = 1});
  gw::Saver(walk.session, folder.path(), {.name = "best"}).save({.step = 1});
  folder.write("model.ckpt-2.notes", "mine");
  gw::Saver saver(walk.session, folder.path(), {.keep = 2});
  for (const int64_t step : {2, 3, 4, 4}) saver.save({.step = step});
  CHECK(checkpoints_in(folder.path()) == Names{"model.ckpt-1", "best-1", "model.ckpt-3", "model.ckpt-4"});
  CHECK(files_in(folder.path()).size() == 4 * 3 + 2);

  saver.resume();
  saver.save({.step = 5});
  CHECK(checkpoints_in(folder.path()) == Names{"best-1", "model.ckpt-4", "model.ckpt-5"});

  gw::Saver hoarder(walk.session, folder / "all", {.keep = 0, .write_graph = false});
  for (int64_t step = 0; step < 7; ++step) hoarder.save({.step = step});
  CHECK(files_in(folder / "all").size() == 7 * 2 + 1);
}

TEST_CASE("a copy of a folder resumes from itself, and its clean-up never reaches the original") {
  const TempFolder folder;
  Walk walk;
  const fs::path original = gw::Saver(walk.session, folder / "original").save({.step = 1});
  const Names files = files_in(folder / "original");
  const std::string listed = GENERATE(true, false) ? original.string() : "../original/model.ckpt-1";
  const bool is_copied = GENERATE(true, false);
  if (is_copied) fs::copy(folder / "original", folder / "copy");
  folder.write("copy/checkpoint", "model_checkpoint_path: \"" + listed + "\"\n");
  if (is_copied) CHECK(gw::Checkpoint(folder / "copy").prefix() == folder / "copy/model.ckpt-1");

  gw::Saver saver(walk.session, folder / "copy", {.keep = 1});
  CHECK(saver.resume().value().step == 1);
  saver.save({.step = 2});
  CHECK(checkpoints_in(folder / "copy") == Names{"model.ckpt-2"});
  CHECK(files_in(folder / "original") == files);
}

TEST_CASE("a resume falls back from a damaged checkpoint, but not from one that does not fit") {
  const TempFolder folder;
  Walk walk;
  gw::Saver saver(walk.session, folder.path());
  const Floats at_first = walk.after(1);
  for (const int64_t step : {1, 2, 3}) {
    saver.save({.step = step});
    walk.after(1);
  }
  const gw::Graph other;
  variable_of(other, "place", vector_of({1}));
  CHECK_THAT(error_of([&] { gw::Saver(gw::Session(other), folder.path()).resume(); }),
             says("model.ckpt-3' does not fit"));

  const auto damage_place = [&](const std::string& name) {
    const fs::path data = folder / (name + ".data-00000-of-00001");
    flip_byte(data, fs::file_size(data) - 1);
  };
  flip_byte(folder / "model.ckpt-3.index", 10);
  damage_place("model.ckpt-2");
  const CapturedWarnings warnings;
  CHECK(saver.resume().value().step == 1);
  CHECK(walk.after(0) == at_first);
  CHECK_THAT(warnings.messages.at(0), says("model.ckpt-3.index") && says("cannot read 'place'"));

  damage_place("model.ckpt-1");
  CHECK_THAT(error_of([&] { saver.resume(); }), says("is whole"));
}

TEST_CASE("a save flushes its writers, and a resume clears away what a killed process left") {
  const TempFolder folder;
  Walk walk;
  summary::Writer writer(folder.path(), {.flush_seconds = 1000});
  writer.scalar("x", 1, 1);
  gw::Saver saver(walk.session, folder.path());
  saver.save({.step = 1}, {writer});
  CHECK(values_in(writer.path()).size() == 1);
}

TEST_CASE("what a killed save has left is cleared, whatever the writer's process id, and nothing else") {
  const TempFolder folder;
  const Walk walk;
  gw::Saver(walk.session, folder.path()).save({.step = 1});
  const std::string stem = ".gradweave-" + std::to_string(getpid());
  const std::vector left{folder.write(stem + "-0.tmp", "half a tensor"),
                         folder.write(stem + "-1.tmp", "unsettled checkpoints/model.ckpt-1/model.ckpt-2/"),
                         folder.write("model.ckpt-2.data-00000-of-00001", "data"),
                         folder.write("model.ckpt-2.meta", "")};
  const fs::path unrelated = folder.write("model.ckpt-3.data-00000-of-00001", "data");
  gw::AtomicFile in_use(folder.path() / "other");

  CHECK(gw::Saver(walk.session, folder.path()).resume().value().step == 1);
  for (const fs::path& file : left) CHECK_FALSE(fs::exists(file));
  CHECK(fs::exists(unrelated));
  CHECK(fs::exists(in_use.file().path()));
}

TEST_CASE("a saver refuses bad settings") {
  const TempFolder folder;
  const Walk walk;
  CHECK_THAT(error_of([&] { gw::Saver(walk.session, folder.path(), {.name = "../x"}); }), says("'../x'"));
  CHECK_THAT(error_of([&] { gw::Saver(walk.session, folder.path(), {.keep = -1}); }), says("not -1"));
  CHECK_THAT(error_of([&] { gw::Saver(walk.session, folder.path()).save({.step = -1}); }), says("negative"));
}
