// Reading event files, ours or TensorFlow's.
#pragma once

#include <gradweave/core/tensor.h>

#include <filesystem>
#include <map>
#include <optional>
#include <variant>

namespace gradweave::summary {

struct Histogram {
  double min = 0;
  double max = 0;
  double count = 0;
  double sum = 0;
  double sum_squares = 0;
  /// Bucket i counts the values from limit i - 1 up to but without limit i.
  std::vector<double> limits;
  std::vector<double> counts;
};

struct Image {
  int height = 0;
  int width = 0;
  int channels = 0;
  std::string png;
};

struct Value {
  std::string tag;
  /// The dashboard: "scalars", "histograms", "images", "text", "pr_curves", "hparams" or another.
  std::string plugin;
  /// A scalar is a Tensor, and so is all that TensorFlow 2 logs. No tensor if a Tensor cannot hold it.
  std::variant<Tensor, Histogram, Image> data;
};

enum class EventKind { other, file_version, graph, meta_graph, summary, session_start, profile };

struct Event {
  EventKind kind = EventKind::other;
  /// Seconds since 1970.
  double wall_time = 0;
  int64_t step = 0;
  /// Of a summary.
  std::vector<Value> values;
  /// The version, the profile's tag, or a graph as `parse_graph` takes it.
  std::string content;
};

enum class FileEnd {
  whole,
  /// The last record is incomplete: its writer was killed, or is still at work.
  cut_short,
  /// A record does not match its checksum. What follows it is not read.
  damaged,
};

/// Reads one event file, record by record.
class EventReader {
 public:
  explicit EventReader(const std::filesystem::path& path);

  /// The next event, or nothing after the last whole one. Throws for one that is over the `Limits`.
  std::optional<Event> next();
  /// Why `next` gave nothing, and the offset in the file at which it stopped.
  FileEnd end() const;
  uint64_t offset() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

struct Point {
  int64_t step = 0;
  double wall_time = 0;
  /// Of a scalar; otherwise NaN.
  double value = 0;
};

struct Series {
  std::string plugin;
  std::vector<Point> points;
  /// How many more were logged, but gave way when the run went back to an earlier step.
  int64_t replaced = 0;
};

struct Run {
  /// Its folder below the log directory, or ".".
  std::string name;
  /// By tag.
  std::map<std::string, Series> series;
};

/// The runs below a log directory, or the one of an event file. As in TensorBoard, a point replaces those of
/// its tag at the same step or later ones. A damaged file is read up to the damage, with a warning.
std::vector<Run> read_runs(const std::filesystem::path& path);

}  // namespace gradweave::summary
