#include <gradweave/ops.h>
#include <gradweave/proto/event.pb.h>
#include <gradweave/summary.h>

#include "events/records.h"
#include "mutations.h"

namespace fuzz {
namespace {

namespace summary = gradweave::summary;

Files events_seeds() {
  const gw::Graph g;
  const gw::Tensor numbers = gw::Tensor::of<float>({2, 2}, {0, 0.25, 0.5, 1});
  const gw::Output logged = summary::scalar("sum", gw::reduce_sum(gw::constant(g, numbers)));
  gw::Profile profile;
  const gw::Tensor value = gw::Session(g).run(logged, gw::RunOptions{.profile = &profile});

  summary::Writer first(scratch_path("seed"), g);
  for (const int step : {1, 2}) first.add(value, step);
  first.profile(profile, 2);
  summary::Writer second(scratch_path("seed"), {.first_step = 2});
  second.scalar("sum", 3, 2);
  second.histogram("histogram", numbers, 2);
  second.image("image", numbers, 2);
  second.text("text", "words", 2);
  second.pr_curve("curve", numbers, numbers, 2, {.thresholds = 2});
  second.hparams({{"rate", 0.1}});
  first.flush();
  second.flush();
  return {content_of(first.path()), content_of(second.path()),
          content_of(first.path()) + content_of(second.path())};
}

void read_events(std::string_view bytes) {
  const std::filesystem::path path = scratch_file("tfevents", bytes);
  summary::EventReader reader(path);
  while (const std::optional<summary::Event> event = reader.next()) {
    for (const summary::Value& value : event->values) {
      if (const auto* tensor = std::get_if<gw::Tensor>(&value.data); tensor && *tensor) use(*tensor);
    }
  }
  require((reader.end() == summary::FileEnd::whole) == (reader.offset() == bytes.size()),
          "a file is whole just if all of it was read");
  const std::vector<summary::Run> runs = summary::read_runs(path);
  for (const auto& [tag, series] : runs.at(0).series) {
    require(std::ranges::adjacent_find(series.points, std::greater_equal(), &summary::Point::step) ==
                series.points.end(),
            "a series has one point for each step, in order");
  }
  succeeds([&] { gw::import_graph(path); });
  if (reader.end() != summary::FileEnd::whole) throw gw::Error("the file is damaged");
}

std::optional<std::string> mutate_events(std::string_view bytes, Random& random) {
  Files payloads;
  summary::RecordReader records(scratch_file("mutant", bytes));
  while (const std::optional<std::string_view> payload = records.next()) payloads.emplace_back(*payload);
  if (payloads.empty()) return std::nullopt;
  if (random() % 8 == 0) payloads.push_back(std::string(any_of(payloads, random)));

  std::string& payload = any_of(payloads, random);
  gw::proto::Event event;
  if (random() % 4 != 0 && event.ParseFromString(payload)) {
    mutate_message(event, random);
    payload = event.SerializeAsString();
  } else {
    mutate_bytes(payload, random);
  }
  std::string file;
  for (const std::string& each : payloads) summary::append_record(file, each);
  return file;
}

}  // namespace

const Reader event_reader{"events", events_seeds, read_events, mutate_events};

}  // namespace fuzz
