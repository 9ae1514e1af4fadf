#include <fmt/format.h>
#include <gradweave/summary.h>

#include "commands.h"
#include "output.h"

namespace gradweave::command {
namespace {

using summary::Run;

/// The fewest digits that give the number back, which for most is as a float32.
std::string number_text(double value) {
  const auto single = static_cast<float>(value);
  return single == value ? fmt::format("{}", single) : fmt::format("{}", value);
}

void print_tags(const std::vector<Run>& runs) {
  std::vector<std::vector<std::string>> rows{{"run", "tag", "kind", "points", "steps", "last"}};
  for (const Run& run : runs) {
    if (run.series.empty()) rows.push_back({run.name});
    for (const auto& [tag, series] : run.series) {
      const summary::Point& last = series.points.back();
      rows.push_back({run.name, tag, series.plugin, std::to_string(series.points.size()),
                      fmt::format("{}..{}", series.points[0].step, last.step),
                      series.plugin == "scalars" ? number_text(last.value) : ""});
    }
  }
  print_table(rows);
}

void print_scalars(const std::vector<Run>& runs) {
  fmt::print("run,tag,step,wall_time,value\n");
  for (const Run& run : runs) {
    for (const auto& [tag, series] : run.series) {
      const std::string names = csv_cell(run.name) + ',' + csv_cell(tag);
      for (const summary::Point& point : series.points) {
        fmt::print("{},{},{:.6f},{}\n", names, point.step, point.wall_time, number_text(point.value));
      }
    }
  }
}

void report_replaced(const std::vector<Run>& runs) {
  int64_t count = 0;
  std::string first;
  for (const Run& run : runs) {
    for (const auto& [tag, series] : run.series) {
      if (count == 0) first = fmt::format("'{}' of the run '{}'", printable(tag), printable(run.name));
      count += series.replaced;
    }
  }
  if (count == 0) return;
  fmt::print(stderr,
             "gradweave: {} points are left out, first in {}, since their steps were logged again. That is "
             "right after a resume; to keep two trainings apart, give each a folder\n",
             count, first);
}

}  // namespace

void show_events(const EventsCall& call) {
  std::vector<Run> runs = summary::read_runs(call.logdir);
  if (runs.empty()) throw Error(fmt::format("there is no event file in or below '{}'", call.logdir));
  if (!call.csv && call.tag.empty()) {
    print_tags(runs);
    return report_replaced(runs);
  }

  for (Run& run : runs) {
    std::erase_if(run.series, [&](const auto& entry) {
      return entry.second.plugin != "scalars" || (!call.tag.empty() && entry.first != call.tag);
    });
  }
  if (!call.tag.empty() && std::ranges::all_of(runs, [](const Run& run) { return run.series.empty(); })) {
    throw Error(fmt::format("no run in '{}' has scalars with the tag '{}'", call.logdir, call.tag));
  }
  print_scalars(runs);
  report_replaced(runs);
}

}  // namespace gradweave::command
