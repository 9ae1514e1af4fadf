#include <cmath>

#include "files.h"

namespace {

/// The values of one text field, in the order of the config.
Names fields(const TempFolder& folder, const std::string& field) {
  Names values;
  std::istringstream lines(content_of(folder / "projector_config.pbtxt"));
  const std::string start = field + ": \"";
  for (std::string line; std::getline(lines, line);) {
    const size_t place = line.find(start);
    if (place != std::string::npos)
      values.push_back(line.substr(place + start.size(), line.size() - place - start.size() - 1));
  }
  return values;
}

gw::Tensor points(float first = 1) {
  return gw::Tensor::of<float>({3, 2}, {first, 0.1F, 0, -1e-20F, 16777216, 2});
}

}  // namespace

TEST_CASE("vectors and labels stay on their rows") {
  const TempFolder folder;
  summary::project(folder.path(), "e", points(), 7, {.labels = {"a\tb\r\nc", " \u3000", "naïve"}});
  CHECK(fields(folder, "tensor_name") == Names{"e/step_00000007"});
  CHECK(content_of(folder / fields(folder, "tensor_path")[0]) == "1\t0.1\n0\t-1e-20\n16777216\t2\n");
  CHECK(content_of(folder / fields(folder, "metadata_path")[0]) == "a b  c\n(blank)\nnaïve\n");

  summary::project(folder.path(), "e", points(), 7,
                   {.labels = {"a", "b", ""}, .columns = {{"n", {"1", "", "3"}}}});
  CHECK(content_of(folder / fields(folder, "metadata_path")[0]) ==
        "label\tn\na\t1\nb\t(blank)\n(blank)\t3\n");
  CHECK(files_in(folder / "projector").size() == 2);
}

TEST_CASE("steps share their labels, are thinned out evenly, and give way to a resumed run") {
  const TempFolder folder;
  const auto log = [&](int step) {
    summary::project(folder.path(), "e", points(static_cast<float>(step)), step,
                     {.labels = {"a", "b", "c"}, .keep = 5});
  };
  for (int step = 0; step <= 16; ++step) log(step);
  CHECK(fields(folder, "tensor_name") ==
        Names{"e/step_00000000", "e/step_00000004", "e/step_00000009", "e/step_00000013", "e/step_00000016"});
  CHECK(files_in(folder / "projector").size() == 5 + 1);
  log(5);
  CHECK(fields(folder, "tensor_name") == Names{"e/step_00000000", "e/step_00000004", "e/step_00000005"});
}

TEST_CASE("entries and files that others made are kept") {
  const TempFolder folder;
  folder.write("mine.tsv", "1\t2\n");
  folder.write(
      "projector_config.pbtxt",
      "embeddings { tensor_name: 'e/step_00000009' tensor_path: 'mine.tsv' bookmarks_path: 'marks' }");
  summary::project(folder.path(), "e", points(), 1, {.keep = 1});
  summary::project(folder.path(), "e", points(), 2, {.keep = 1});
  CHECK(fields(folder, "tensor_name") == Names{"e/step_00000009", "e/step_00000002"});
  CHECK(fields(folder, "bookmarks_path") == Names{"marks"});
  CHECK(fs::exists(folder / "mine.tsv"));

  folder.write("projector_config.pbtxt", "embedings {}");
  CHECK_THAT(error_of([&] { summary::project(folder.path(), "e", points(), 3); }), says("line 1"));
  CHECK(content_of(folder / "projector_config.pbtxt") == "embedings {}");
}

TEST_CASE("the classic way names a variable and a chosen checkpoint") {
  const TempFolder folder;
  const gw::Graph g;
  variable_of(g, "table", points());
  gw::Saver saver(gw::Session(g), folder / "a \"b\"\\");
  const gw::Checkpoint chosen(saver.save({.step = 1}));
  saver.save({.step = 2});
  summary::project_variable(folder.path(), "table", chosen, {.labels = {"a", "b", "c"}});
  CHECK(fields(folder, "tensor_name") == Names{"table"});
  CHECK(fields(folder, "model_checkpoint_path") ==
        Names{folder.path().string() + R"(/a \"b\"\\/model.ckpt-1)"});
  CHECK_THAT(error_of([&] { summary::project_variable(folder.path(), "x", chosen); }), says("no matrix 'x'"));
}

TEST_CASE("safetensors of one name are told apart by their folders") {
  const TempFolder folder;
  std::vector<gw::Checkpoint> checkpoints;
  for (const char* step : {"step-1", "step-2"}) {
    fs::create_directory(folder / step);
    gw::write_safetensors(folder / step / "model.safetensors", {{"table", points()}});
    checkpoints.emplace_back(folder / step);
  }
  CHECK(summary::project_checkpoints(folder.path(), "table", checkpoints) ==
        Names{"table/step-1/model.safetensors", "table/step-2/model.safetensors"});
}

TEST_CASE("what the projector could not show is refused, and nothing is written") {
  const TempFolder folder;
  const auto error = [&](const gw::Tensor& vectors, const summary::EmbeddingOptions& options) {
    return error_of([&] { summary::project(folder.path(), "e", vectors, 0, options); });
  };
  CHECK_THAT(error(points(), {.labels = {"a", "b"}}), says("3 points, but 2 labels"));
  CHECK_THAT(error(points(), {.sprites = gw::Tensor(gw::DType::uint8, {2, 4, 4})}), says("but 2 sprites"));
  CHECK_THAT(error(points(), {.sprites = gw::Tensor(gw::DType::uint8, {3, 1, 5000})}), says("at most 8192"));
  CHECK_THAT(error(points(NAN), {}), says("point 0 holds nan"));
  CHECK_THAT(error(vector_of({1, 2}), {}), says("at least 2 points"));
  CHECK(fs::is_empty(folder.path()));
}
