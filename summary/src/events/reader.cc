#include <gradweave/proto/event.pb.h>
#include <gradweave/summary/events.h>

#include <cmath>
#include <unordered_map>
#include <utility>

#include "core/limit_checks.h"
#include "events/records.h"
#include "wire/messages.h"
#include "wire/tensor_proto.h"

namespace gradweave::summary {
namespace {

namespace fs = std::filesystem;

Histogram decode_histogram(const proto::HistogramProto& message) {
  if (message.bucket_size() != message.bucket_limit_size()) fail("its buckets and limits differ in number");
  return {message.min(),
          message.max(),
          message.num(),
          message.sum(),
          message.sum_squares(),
          {message.bucket_limit().begin(), message.bucket_limit().end()},
          {message.bucket().begin(), message.bucket().end()}};
}

Value decode_value(const proto::Summary::Value& message, int64_t& repeated_bytes) {
  const std::string& tag = message.tag();
  if (message.has_simple_value()) return {tag, "scalars", Tensor::scalar(message.simple_value())};
  if (message.has_histo()) return {tag, "histograms", decode_histogram(message.histo())};
  if (message.has_image()) {
    const proto::Summary::Image& image = message.image();
    return {tag, "images",
            Image{image.height(), image.width(), image.colorspace(), image.encoded_image_string()}};
  }
  return {tag, message.metadata().plugin_data().plugin_name(),
          decode_tensor(message.tensor(), repeated_bytes)};
}

Event decode_event(std::string_view payload, int64_t& repeated_bytes) {
  proto::Event message;
  if (!parse_binary(payload, message)) fail("it is not an event");
  const auto event = [&](EventKind kind, std::string content = {}) {
    return Event{kind, message.wall_time(), message.step(), {}, std::move(content)};
  };
  if (message.has_file_version()) return event(EventKind::file_version, message.file_version());
  if (message.has_graph_def()) return event(EventKind::graph, message.graph_def());
  if (message.has_meta_graph_def()) return event(EventKind::meta_graph, message.meta_graph_def());
  if (message.has_tagged_run_metadata())
    return event(EventKind::profile, message.tagged_run_metadata().tag());
  if (message.session_log().status() == proto::SessionLog::START) return event(EventKind::session_start);
  if (!message.has_summary()) return event(EventKind::other);

  Event summary = event(EventKind::summary);
  for (const auto& value : message.summary().value())
    summary.values.push_back(decode_value(value, repeated_bytes));
  return summary;
}

void forget_from(int64_t step, Series& series) {
  for (; !series.points.empty() && series.points.back().step >= step; ++series.replaced)
    series.points.pop_back();
}

/// The steps at which a run began again. Each series catches up with them only when it is next needed, so
/// that many restarts of a run with many tags take no quadratic time.
class Restarts {
 public:
  void add(int64_t step) {
    // A restart at an earlier step forgets all that those at later steps do.
    while (!lowest_.empty() && lowest_.back().second >= step) lowest_.pop_back();
    lowest_.emplace_back(count_++, step);
  }
  void apply_to(Series& series) {
    const size_t seen = std::exchange(seen_[&series], count_);
    const auto first_new = std::ranges::lower_bound(lowest_, std::pair(seen, INT64_MIN));
    if (first_new != lowest_.end()) forget_from(first_new->second, series);
  }

 private:
  size_t count_ = 0;
  /// Each one's place and step, both rising.
  std::vector<std::pair<size_t, int64_t>> lowest_;
  std::unordered_map<const Series*, size_t> seen_;
};

double number_in(const Value& value) {
  const auto* tensor = std::get_if<Tensor>(&value.data);
  const bool is_number = tensor && *tensor && tensor->size() == 1 && tensor->dtype() != DType::string;
  return is_number ? tensor->item<double>() : NAN;
}

Run read_run(std::string name, const std::vector<fs::path>& files) {
  Run run{std::move(name), {}};
  // TensorFlow begins each run with a START, which says nothing about earlier steps.
  bool has_started = false;
  Restarts restarts;
  for (const fs::path& file : files) {
    EventReader reader(file);
    while (const std::optional<Event> event = reader.next()) {
      if (event->kind == EventKind::session_start && std::exchange(has_started, true)) {
        restarts.add(event->step);
      }
      for (const Value& value : event->values) {
        Series& series = run.series[value.tag];
        if (series.plugin.empty()) series.plugin = value.plugin;
        restarts.apply_to(series);
        forget_from(event->step, series);
        series.points.push_back(
            {event->step, event->wall_time, series.plugin == "scalars" ? number_in(value) : NAN});
      }
    }
    if (reader.end() == FileEnd::damaged) {
      warn(fmt::format("'{}' is damaged at offset {}; the rest of it is skipped", file.string(),
                       reader.offset()));
    }
  }
  for (auto& [tag, series] : run.series) restarts.apply_to(series);
  std::erase_if(run.series, [](const auto& entry) { return entry.second.points.empty(); });
  return run;
}

}  // namespace

struct EventReader::State {
  RecordReader records;
  /// Only the first value of a tag need name its plugin.
  std::map<std::string, std::string> plugins;
  int64_t repeated_bytes = 0;
};

EventReader::EventReader(const fs::path& path)
    : state_(std::make_shared<State>(State{RecordReader(path), {}})) {}

std::optional<Event> EventReader::next() {
  const std::optional<std::string_view> payload = state_->records.next();
  if (!payload) return std::nullopt;
  Event event;
  try {
    event = decode_event(*payload, state_->repeated_bytes);
  } catch (const OverLimit& error) {
    fail("cannot read '{}': {}", state_->records.path().string(), error.reason());
  } catch (const Error&) {
    state_->records.reject();
    return std::nullopt;
  }
  for (Value& value : event.values) {
    const std::string& first = state_->plugins.try_emplace(value.tag, value.plugin).first->second;
    if (value.plugin.empty()) value.plugin = first;
  }
  return event;
}

FileEnd EventReader::end() const { return state_->records.end(); }
uint64_t EventReader::offset() const { return state_->records.offset(); }

std::vector<Run> read_runs(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) {
    RecordReader records(path);
    if (!records.next() && records.end() == FileEnd::damaged) {
      fail("'{}' is not an event file, or is damaged from its start", path.string());
    }
    return {read_run(".", {path})};
  }
  std::vector<Run> runs;
  for (const fs::path& folder : run_folders_in(path)) {
    runs.push_back(read_run(folder.lexically_relative(path).string(), event_files_in(folder)));
  }
  return runs;
}

}  // namespace gradweave::summary
