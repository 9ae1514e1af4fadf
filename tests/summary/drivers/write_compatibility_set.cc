// write_compatibility_set FOLDER: writes this version's entry of tests/fixtures/versions.
#include "../compatibility_model.h"

namespace gw = gradweave;

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const std::filesystem::path folder = arguments[1];
  const CompatibilityModel model;
  const gw::Feeds feeds = CompatibilityModel::feeds(model.graph);
  gw::Session session(model.graph);
  gw::summary::Writer writer(folder, model.graph);
  for (int64_t step = 1; step <= 6; ++step) {
    writer.add(session.run(feeds, model.summaries, model.graph.node("Adam")), step);
    if (step != 3) continue;
    gw::Saver(session, folder).save({step, {{"offset", 6}}, {{"out", session.run(feeds, model.out)}}});
    export_graph(freeze(session, {model.out}), folder / "frozen.pb");
  }
}
