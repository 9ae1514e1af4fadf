// log_samples LOGDIR: fills every dashboard with values that tests/interop knows.
// log_samples LOGDIR classic: points the projector at the first of two checkpoints instead.
#include <gradweave/ops.h>
#include <gradweave/summary.h>

#include <cmath>

namespace gw = gradweave;
namespace fs = std::filesystem;

namespace {

gw::Tensor vector_of(const std::vector<float>& values) { return gw::Tensor::of({values.size()}, values); }

/// `count` points on a spiral that winds further with each epoch.
gw::Tensor spiral(int count, int epoch) {
  std::vector<float> values;
  for (int point = 0; point < count; ++point) {
    const float angle = 0.05F * static_cast<float>(point * epoch);
    values.insert(values.end(), {std::cos(angle), std::sin(angle), static_cast<float>(point) / 20,
                                 static_cast<float>(epoch)});
  }
  return gw::Tensor::of({count, 4}, values);
}

void log_model(const fs::path& folder) {
  const gw::Graph g;
  const auto x = gw::placeholder(g, "x", {gw::any, 64});
  const auto hidden = g.scoped("hidden", [&] {
    const auto weights = gw::variable(g, "weights", {64, 32}, gw::init::normal(0.1));
    gw::summary::histogram("weights", weights);
    return gw::relu(gw::matmul(x, weights), "activation");
  });
  g.scoped("cost", [&] { gw::summary::scalar("loss", gw::reduce_mean(hidden)); });
  g.scoped("pictures", [&] { gw::summary::image("x", gw::reshape(x, {-1, 8, 8, 1})); });
  const auto summaries = gw::summary::merge_all(g);

  gw::Session session(g);
  gw::summary::Writer writer(folder, g);
  gw::Profile profile;
  for (int step = 1; step <= 3; ++step) {
    const gw::Tensor batch = spiral(32, step).reshape({2, 64});
    writer.add(session.run({{x, batch}}, summaries, gw::RunOptions{.profile = &profile}), step);
  }
  writer.profile(profile, 3);
  // `hidden` takes 3 ms, with `cost` in between.
  gw::Profile known;
  known.add({.kernel = "MatMul", .nodes = {"hidden/MatMul"}, .calls = 2, .seconds = 0.002});
  known.add({.kernel = "Mean", .nodes = {"cost/Mean"}, .calls = 1, .seconds = 0.05});
  known.add(
      {.kernel = "Fused", .nodes = {"hidden/activation", "pictures/Reshape"}, .calls = 1, .seconds = 0.004});
  writer.profile(known, 4);

  constexpr int points = 60;
  gw::summary::EmbeddingOptions options{.sprites = gw::Tensor(gw::DType::uint8, {points, 4, 6})};
  for (int point = 0; point < points; ++point) {
    options.labels.push_back(point == 1 ? "" : "pöint\t" + std::to_string(point));
    std::ranges::fill(options.sprites.values<uint8_t>().subspan(point * 24, 24), 4 * point);
  }
  for (const int epoch : {1, 2, 10}) writer.embedding("spiral", spiral(points, epoch), epoch, options);
}

void log_without_graph(const fs::path& folder) {
  gw::summary::Writer writer(folder);
  writer.scalar("größe, \"a b\"", 1.5, 1);
  writer.scalar("=1+1", 2, 1);
  writer.scalar("caf\xE9", 3, 1);
  writer.histogram("partly_finite", vector_of({1, NAN, INFINITY, 2}), 1);
  writer.histogram("all_nan", vector_of({NAN, NAN}), 1);
  writer.histogram("empty", vector_of({}), 1);
  writer.histogram("all_equal", vector_of({3, 3, 3}), 1);
  writer.text("literal", "*not bold* <b>x</b>\n```\n# y", 1);
  writer.markdown("formatted", "**bold**", 1);
  writer.pr_curve("curve", vector_of({0.1F, 0.6F, 0.7F, 1}), vector_of({1, 0, 1, 1}), 1, {.thresholds = 3});
}

void log_resumed_run(const fs::path& folder) {
  {
    gw::summary::Writer first(folder);
    for (int step = 1; step <= 150; ++step) first.scalar("attempt", 1, step);
  }
  gw::summary::Writer second(folder, {.first_step = 101});
  for (int step = 101; step <= 120; ++step) second.scalar("attempt", 2, step);
}

void log_sweep(const fs::path& folder) {
  for (const int width : {16, 32, 64}) {
    gw::summary::Writer writer(folder / std::to_string(width));
    writer.hparams({{"width", width}, {"optimizer", width == 16 ? "sgd" : "adam"}, {"shuffle", width > 32}});
    writer.scalar("accuracy", width / 128.0, 1);
  }
}

void project_first_checkpoint(const fs::path& folder) {
  const gw::Graph g;
  const auto table = gw::variable(g, "table", {3, 2}, gw::init::ones());
  gw::Session session(g);
  gw::Saver saver(session, folder);
  const gw::Checkpoint first(saver.save({.step = 1}));
  session.run(gw::assign_add(table, table));
  saver.save({.step = 2});
  gw::summary::project_variable(folder, "table", first, {.labels = {"a", "b", "c"}});
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 2) return 2;
  const fs::path logdir = arguments[1];
  if (count > 2) {
    project_first_checkpoint(logdir);
    return 0;
  }
  log_model(logdir / "model");
  log_without_graph(logdir / "plain");
  log_resumed_run(logdir / "resumed");
  log_sweep(logdir / "sweep");
}
