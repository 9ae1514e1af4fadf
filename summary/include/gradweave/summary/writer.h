#pragma once

#include <gradweave/core/profile.h>
#include <gradweave/summary/ops.h>
#include <gradweave/summary/projector.h>

namespace gradweave::summary {

struct WriterOptions {
  /// The first step that this writer will log. Give it when a run resumes: TensorBoard then forgets what
  /// earlier writers logged in the folder from that step on, and each curve has one point per step.
  std::optional<int64_t> first_step = {};
  /// The longest that an event waits before it is in the file.
  double flush_seconds = 1;
  /// False logs a graph without the values of its constants above 1 KB, such as an imported model's weights.
  /// TensorBoard shows no more of them, but the logged graph can then not be run.
  bool large_constants = true;
};

/// The value of one hyperparameter: a number, a bool or text.
struct HParam {
  HParam(bool flag) : value(flag) {}
  template <Number T>
  HParam(T number) : value(static_cast<double>(number)) {}
  HParam(std::string text) : value(std::move(text)) {}
  HParam(const char* text) : value(std::string(text)) {}

  std::variant<bool, double, std::string> value;
};

using HParams = std::map<std::string, HParam>;

struct PrCurveOptions {
  /// Spread evenly from 0 to 1.
  int thresholds = 201;
};

/// Writes one run for TensorBoard: a new event file in `folder`, which is made if it is missing. It needs no
/// graph or session. Any number of threads may log at once, and copies refer to the same writer.
///
/// Events are written in the background. If that fails, the next call throws; the file stays readable, and
/// the events are tried again. The last copy flushes as it is destroyed, and can only warn of a failure.
class Writer {
 public:
  explicit Writer(const std::filesystem::path& folder, WriterOptions options = {});
  /// Also logs the graph as it is now.
  Writer(const std::filesystem::path& folder, const Graph& graph, WriterOptions options = {});

  /// Logs the fetched value of a summary op.
  void add(const Tensor& summary, int64_t step);

  /// TensorBoard keeps it as a float32.
  void scalar(std::string_view tag, double value, int64_t step);
  /// These two take what the ops of the same names take. `image` also takes one image, [height, width].
  void histogram(std::string_view tag, const Tensor& values, int64_t step);
  void image(std::string_view tag, const Tensor& images, int64_t step, ImageOptions options = {});
  /// Shown letter for letter.
  void text(std::string_view tag, std::string_view text, int64_t step);
  void markdown(std::string_view tag, std::string_view markdown, int64_t step);
  /// Precision against recall. `scores` lie between 0 and 1; `labels` is non-zero for each true positive.
  void pr_curve(std::string_view tag, const Tensor& scores, const Tensor& labels, int64_t step,
                PrCurveOptions options = {});
  /// Makes this run a row of the HParams table, whose metrics are the run's scalars.
  void hparams(const HParams& values);
  /// Calls `project` for this writer's folder.
  void embedding(std::string_view name, const Tensor& vectors, int64_t step,
                 const EmbeddingOptions& options = {});

  /// With each node's line as an attribute. Its layers are the conceptual graph, under the tag `layers`.
  void graph(const Graph& graph);
  /// Lets the graph dashboard colour nodes by time and memory, under the tag `step_<step>`. A fused kernel's
  /// time is shared equally among its nodes. The run needs a graph.
  void profile(const Profile& profile, int64_t step);

  /// Returns when all that was logged is on the disk.
  void flush();

  /// The event file, and the folder that it is in.
  const std::filesystem::path& path() const;
  std::filesystem::path folder() const { return path().parent_path(); }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace gradweave::summary
