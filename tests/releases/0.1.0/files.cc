// Data files, data sets, events, checkpoints and graph files.
#include <fstream>

#include "expect.h"

namespace {

namespace fs = std::filesystem;

class Squares : public gw::DataSource {
 public:
  int64_t size() const override { return 6; }
  std::vector<std::string> names() const override { return {"n", "square"}; }
  gw::Batch read(std::span<const int64_t> rows, gw::Random&) const override {
    std::vector<int64_t> numbers(rows.begin(), rows.end()), squares = numbers;
    for (int64_t& square : squares) square *= square;
    return {gw::Tensor::of({rows.size()}, numbers), gw::Tensor::of({rows.size()}, squares)};
  }
};

void use_data(const fs::path& folder) {
  std::ofstream(folder / "table.csv") << "a title\nsize;Price;town\n1,5;10;K\xF6ln\n2,5;;Bonn\n";
  const gw::Table table = gw::read_csv(folder / "table.csv", {-1, true, ';', ',', 1});
  EXPECT(table.size() == 2 && table.has_header() && table.contains("price") && table.names().size() == 3);
  EXPECT(near(table.columns(table.names_except({"town"})), {1.5, 10, 2.5, -1}));
  const auto [labels, towns] = table.classes("town");
  EXPECT(near(labels, {1, 0}) && towns.at(1) == "Köln");
  EXPECT(gw::read_text(folder / "table.csv").ends_with("Köln\n2,5;;Bonn\n"));
  gw::write_npy(folder / "sizes.npy", table.column("size", gw::DType::float64));
  EXPECT(near(gw::read_npy(folder / "sizes.npy"), {1.5, 2.5}));
  std::ofstream(folder / "numbers.idx") << std::string("\0\0\x08\x01\0\0\0\x02\x07\x09", 10);
  EXPECT(near(gw::read_idx(folder / "numbers.idx"), {7, 9}));
  EXPECT(throws([&] { gw::read_npz(folder / "numbers.idx"); }));
  std::ofstream(folder / "images.csv") << "label,p1\n0,0\n1,255\n0,0\n1,255\n0,0\n1,255\n";
  const gw::ImageSet images = gw::read_images(folder / "images.csv", {true, true});
  EXPECT(images.classes == 2 && images.train.size() == 5 && near(images.test.column("images"), {1}));

  const gw::Dataset squares(std::make_shared<Squares>());
  const auto [kept, held_out] = squares.split(0.5, 1);
  EXPECT(kept.size() == 3 && held_out.names() == squares.names());
  const gw::Dataset changed =
      squares.rows(2, 4).scale("square", 0.5).reshape("square", {1}).map([](gw::Batch& batch, gw::Random&) {
        batch[1].values<float>()[0] += 1;
      });
  EXPECT(near(changed.select({"square"}).column("square"), {3, 4.5}));
  auto batches = squares.batches({.size = 4, .seed = 5, .prefetch = 1});
  EXPECT(near(batches.next_batch()[0], {3, 2, 0, 4}));
  gw::BatchStream rest(squares,
                       {.size = 4, .from = gw::DataPlace::from_numbers(batches.place().to_numbers())});
  for (const auto& [numbers, ignored] : batches)
    EXPECT(near(numbers, rest.next_batch()[0].to_vector<double>()));
  EXPECT(rest.place() == gw::DataPlace{5, 1, 0} && rest.batches_per_epoch() == 2);
  gw::ProgressBar("Rows", 6, {"rows", 0}).show(3, "half");
}

void use_logs_and_checkpoints(const fs::path& folder) {
  const gw::Graph g;
  const gw::Variable w = gw::variable(g, "w", {2, 2}, gw::init::constant(0.5));
  const gw::Output out = gw::reduce_sum(w, {}, {}, "out");
  gw::summary::scalar("sum", out);
  gw::summary::histogram("weights", w);
  gw::summary::image("picture", gw::reshape(w, {1, 2, 2, 1}), {1});
  gw::Session session(g);
  gw::summary::Writer writer(folder, g, {1, 0.5});
  gw::Profile profile;
  writer.add(session.run(gw::summary::merge({gw::summary::merge_all(g)}), gw::RunOptions{&profile}), 1);
  const gw::Tensor values = session.value(w);
  writer.scalar("sum", 3, 2);
  writer.histogram("more", values, 2);
  writer.image("grey", values, 2);
  writer.text("text", "*a*", 2);
  writer.markdown("markdown", "*a*", 2);
  writer.pr_curve("curve", values, values, 2, {11});
  writer.hparams({{"flag", true}, {"number", 1}, {"word", "a"}});
  writer.embedding("points", values, 2, {{"a", "b"}, {{"kind", {"c", "d"}}}, values.reshape({2, 2, 1}), 3});
  writer.profile(profile, 2);

  gw::Saver saver(session, folder, {"model", 2, g.variables(), true});
  EXPECT(!saver.resume());
  const fs::path prefix = saver.save({2, {{"epoch", 1}}, {{"values", values}}}, {writer});
  const gw::summary::Run run = gw::summary::read_runs(writer.folder()).at(0);
  EXPECT(run.series.at("sum").points.at(0).value == 2 && run.series.at("curve").plugin == "pr_curves");
  gw::summary::EventReader reader(writer.path());
  int pictures = 0;
  while (const std::optional<gw::summary::Event> event = reader.next()) {
    for (const gw::summary::Value& value : event->values)
      pictures += std::holds_alternative<gw::summary::Image>(value.data);
  }
  static_assert(std::variant_size_v<decltype(gw::summary::Value::data)> == 3);
  EXPECT(pictures == 2 && reader.end() == gw::summary::FileEnd::whole);

  const gw::Checkpoint checkpoint(folder);
  EXPECT(checkpoint.prefix() == prefix && gw::find_checkpoints(folder).size() == 1);
  EXPECT(checkpoint.contains("w") && checkpoint.variable_names().empty() && !checkpoint.entries().empty());
  EXPECT(saver.resume()->numbers.at("epoch") == 1);
  gw::summary::project(folder, "copy", checkpoint.read("w"), 1);
  gw::summary::project_variable(folder, "w", checkpoint);
  EXPECT(gw::summary::project_checkpoints(folder, "w", {checkpoint}).at(0) == "w/model-2");

  gw::export_graph(g, folder / "graph.pbtxt");
  const gw::Graph imported = gw::parse_graph(gw::read_text(folder / "graph.pbtxt"), {{}, 1});
  gw::Session other(imported);
  const gw::RestoreReport report =
      gw::restore(other, checkpoint, {gw::variables_needed_by({imported.node("out")}), {{"w", "w"}}, false});
  gw::export_graph(gw::freeze(other, {imported.tensor("out")}), folder / "frozen.pb");
  const gw::Graph frozen = gw::import_graph(folder / "frozen.pb");
  EXPECT(report.restored.size() == 1 && near(gw::Session(frozen).run(frozen.tensor("out")), {2}));
}

}  // namespace

int main(int, char** argv) {
  fs::remove_all(argv[1]);
  fs::create_directories(argv[1]);
  use_data(argv[1]);
  use_logs_and_checkpoints(fs::path(argv[1]) / "run");
}
