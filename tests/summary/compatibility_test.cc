// What any version wrote, this one opens.
#include "compatibility_model.h"
#include "files.h"

namespace {

/// Takes steps 4 to 6, whose costs depend on the weights, Adam's state and dropout's random stream.
void check_training_goes_on(gw::Session session, const fs::path& folder) {
  const gw::Graph g = session.graph();
  const std::vector<summary::Run> runs = summary::read_runs(folder);
  const std::vector<summary::Point>& costs = runs.at(0).series.at("cost").points;
  REQUIRE(costs.size() == 6);
  for (const summary::Point& logged : std::span(costs).subspan(3)) {
    const gw::Tensor cost = session.run(CompatibilityModel::feeds(g), g.tensor("loss"), g.node("Adam"));
    CHECK(cost.item<double>() == Approx(logged.value).epsilon(1e-5));
  }
  CHECK(session.value(g.variable("global_step")).item<int>() == 6);
}

}  // namespace

TEST_CASE("the files of every version resume, run and read") {
  const fs::path root = fs::path(GRADWEAVE_FIXTURES) / "versions";
  REQUIRE_FALSE(fs::is_empty(root));
  for (const fs::path& folder : fs::directory_iterator(root)) {
    CAPTURE(folder);
    const gw::Session built(CompatibilityModel().graph);
    const gw::Progress progress = gw::Saver(built, folder).resume().value();
    CHECK(progress.step == 3);
    CHECK(progress.numbers.at("offset") == 6);
    check_training_goes_on(built, folder);

    for (const fs::path& source : {folder / "model.ckpt-3.meta", folder}) {
      gw::Session imported(gw::import_graph(source));
      restore(imported, gw::Checkpoint(folder));
      check_training_goes_on(imported, folder);
    }

    const gw::Graph frozen = gw::import_graph(folder / "frozen.pb");
    const Floats out = gw::Session(frozen)
                           .run(CompatibilityModel::feeds(frozen), frozen.tensor("layer/out"))
                           .to_vector<float>();
    const Floats expected = progress.tensors.at("out").to_vector<float>();
    REQUIRE(out.size() == expected.size());
    for (size_t index = 0; index < out.size(); ++index)
      CHECK(out[index] == Approx(expected[index]).margin(1e-5));
  }
}
