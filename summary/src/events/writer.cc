#include <gradweave/summary/writer.h>

#include <set>

#include "core/fail.h"
#include "events/event_file.h"
#include "events/layer_diagram.h"
#include "events/run_metadata.h"
#include "events/values.h"
#include "graph/board/board_graph.h"
#include "wire/messages.h"

namespace gradweave::summary {
namespace {

proto::Event event_at(int64_t step) {
  proto::Event event;
  event.set_wall_time(
      std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count());
  event.set_step(step);
  return event;
}

}  // namespace

struct Writer::State {
  State(const std::filesystem::path& folder, const WriterOptions& options)
      : file(folder, options.flush_seconds),
        first_step(options.first_step.value_or(0)),
        constants(options.large_constants ? Constants::no_large_initial_values : Constants::small_only) {}

  void log(const proto::Event& event) { file.append(to_binary(event)); }

  void warn_once(std::string_view tag, const std::string& message) {
    std::unique_lock lock(mutex);
    const bool is_first = warned_tags.emplace(tag).second;
    lock.unlock();
    if (is_first) warn(message);
  }

  EventFile file;
  const int64_t first_step;
  const Constants constants;
  /// Guards what follows.
  std::mutex mutex;
  std::set<std::string> warned_tags;
  Graph logged_graph;
};

Writer::Writer(const std::filesystem::path& folder, WriterOptions options)
    : state_(std::make_shared<State>(folder, options)) {
  proto::Event version = event_at(0);
  version.set_file_version("brain.Event:2");
  state_->log(version);
  if (options.first_step) {
    proto::Event start = event_at(*options.first_step);
    start.mutable_session_log()->set_status(proto::SessionLog::START);
    // TensorBoard's Python loader ignores the first START of a run, and the earlier files may have none.
    state_->log(start);
    state_->log(start);
  }
  state_->file.write_queue();
}

Writer::Writer(const std::filesystem::path& folder, const Graph& graph, WriterOptions options)
    : Writer(folder, options) {
  this->graph(graph);
}

void Writer::add(const Tensor& summary, int64_t step) {
  if (summary.dtype() != DType::string || summary.size() != 1) {
    fail("add() takes the value of a summary op, not {} {}; scalar() and histogram() take numbers",
         summary.dtype(), summary.shape());
  }
  proto::Event event = event_at(step);
  if (!parse_binary(summary.values<std::string>()[0], *event.mutable_summary())) {
    fail("add() takes the value of a summary op, and this string is not one; text() takes text");
  }
  state_->log(event);
}

void Writer::scalar(std::string_view tag, double value, int64_t step) {
  proto::Event event = event_at(step);
  add_scalar(*event.mutable_summary(), tag, value);
  state_->log(event);
}

void Writer::histogram(std::string_view tag, const Tensor& values, int64_t step) {
  proto::Event event = event_at(step);
  const std::string warning = add_histogram(*event.mutable_summary(), tag, values);
  if (!warning.empty()) state_->warn_once(tag, warning);
  state_->log(event);
}

void Writer::image(std::string_view tag, const Tensor& images, int64_t step, ImageOptions options) {
  const Shape& shape = images.shape();
  const bool is_single = shape.rank() == 2;
  proto::Event event = event_at(step);
  const Tensor pixels = images.dtype() == DType::boolean ? images.cast(DType::float32) : images;
  add_images(*event.mutable_summary(), tag, is_single ? pixels.reshape({1, shape[0], shape[1], 1}) : pixels,
             is_single ? 1 : options.max_images);
  state_->log(event);
}

void Writer::text(std::string_view tag, std::string_view text, int64_t step) {
  markdown(tag, as_code_block(text), step);
}

void Writer::markdown(std::string_view tag, std::string_view markdown, int64_t step) {
  proto::Event event = event_at(step);
  add_markdown(*event.mutable_summary(), tag, markdown);
  state_->log(event);
}

void Writer::pr_curve(std::string_view tag, const Tensor& scores, const Tensor& labels, int64_t step,
                      PrCurveOptions options) {
  proto::Event event = event_at(step);
  add_pr_curve(*event.mutable_summary(), tag, scores, labels, options.thresholds);
  state_->log(event);
}

void Writer::hparams(const HParams& values) {
  proto::Event event = event_at(state_->first_step);
  add_hparams(*event.mutable_summary(), values, event.wall_time());
  state_->log(event);
}

void Writer::embedding(std::string_view name, const Tensor& vectors, int64_t step,
                       const EmbeddingOptions& options) {
  project(folder(), name, vectors, step, options);
}

void Writer::graph(const Graph& graph) {
  proto::Event event = event_at(state_->first_step);
  event.set_graph_def(to_binary(to_board_graph(graph, state_->constants)));
  state_->log(event);
  if (const std::string diagram = layer_diagram(graph); !diagram.empty()) {
    add_keras_model(*event.mutable_summary(), "layers", diagram);
    state_->log(event);
  }
  state_->file.write_queue();
  const std::lock_guard lock(state_->mutex);
  state_->logged_graph = graph;
}

void Writer::profile(const Profile& profile, int64_t step) {
  std::unique_lock lock(state_->mutex);
  const Graph graph = state_->logged_graph;
  lock.unlock();
  proto::Event event = event_at(step);
  event.mutable_tagged_run_metadata()->set_tag(fmt::format("step_{}", step));
  event.mutable_tagged_run_metadata()->set_run_metadata(encode_profile(profile, graph, event.wall_time()));
  state_->log(event);
}

void Writer::flush() { state_->file.sync(); }

const std::filesystem::path& Writer::path() const { return state_->file.path(); }

}  // namespace gradweave::summary
