// Finds the graph in a file or a folder. The format is told by content, not by name.
#include <gradweave/proto/event.pb.h>
#include <gradweave/summary/checkpoint.h>
#include <gradweave/summary/graph_file.h>

#include <fstream>

#include "core/heap.h"
#include "core/limit_checks.h"
#include "events/records.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "graph/saved_model/saved_model.h"
#include "graph/tensorflow/export.h"
#include "graph/tensorflow/import.h"
#include "graph/weights.h"
#include "wire/foreign.h"
#include "wire/messages.h"

namespace gradweave {
namespace {

namespace fs = std::filesystem;

/// A binary graph has a control character in its first node: the tag of the op's name.
bool looks_like_text(std::string_view bytes) {
  const auto is_control = [](uint8_t letter) { return letter < ' ' && (letter < '\t' || letter > '\r'); };
  return bytes.starts_with("\xFF\xFE") || std::ranges::none_of(bytes.substr(0, 4096), is_control);
}

/// Protobuf reads many things as a message of any type, so the result has to make sense too.
bool has_nodes(const proto::GraphDef& graph) {
  return !graph.node().empty() && !graph.node(0).name().empty() && !graph.node(0).op().empty() &&
         looks_like_text(graph.node(0).op());
}

proto::MetaGraphDef parse_message(std::string_view bytes, const BinaryParser& parse) {
  proto::MetaGraphDef message;
  if (looks_like_text(bytes)) {
    parse_text(bytes, *message.mutable_graph_def(), UnknownFields::skip);
    if (message.graph_def().node().empty()) parse_text(bytes, message, UnknownFields::skip);
    if (message.graph_def().node().empty()) fail("it holds no graph");
    return message;
  }
  if (parse(message) && has_nodes(message.graph_def())) return message;
  message.Clear();
  if (parse(*message.mutable_graph_def()) && has_nodes(message.graph_def())) return message;
  fail("it is not a GraphDef or a MetaGraphDef, nor an ONNX model, or it is cut short or damaged");
}

/// The last graph in these event files, or "".
std::string last_logged_graph(const std::vector<fs::path>& files) {
  std::string graph;
  for (const fs::path& file : files) {
    summary::RecordReader records(file);
    proto::Event event;
    while (const std::optional<std::string_view> payload = records.next()) {
      if (!parse_binary(*payload, event)) break;
      if (event.has_graph_def()) graph = std::move(*event.mutable_graph_def());
      if (event.has_meta_graph_def()) graph = std::move(*event.mutable_meta_graph_def());
    }
    if (records.end() == summary::FileEnd::damaged) {
      warn(fmt::format("'{}' is damaged at offset {}; the rest of it is skipped", file.string(),
                       records.offset()));
    }
  }
  return graph;
}

std::string read_graph_in_folder(const fs::path& folder) {
  std::string graph;
  fs::path source;
  for (const fs::path& run : summary::run_folders_in(folder)) {
    std::string logged = last_logged_graph(summary::event_files_in(run));
    if (logged.empty() || logged == graph) continue;
    // The folder's own run sorts first, and leaves no doubt.
    if (run == folder || run / "" == folder) return logged;
    if (!graph.empty()) {
      fail("the runs '{}' and '{}' have different graphs; name one of them", source.string(), run.string());
    }
    graph = std::move(logged);
    source = run;
  }
  if (!graph.empty()) return graph;
  const std::vector<fs::path> checkpoints = find_checkpoints(folder);
  const fs::path meta = checkpoints.empty() ? "" : checkpoints.back().string() + ".meta";
  if (std::error_code ignored; !fs::is_regular_file(meta, ignored)) {
    reject_foreign_model(folder);
    fail("the folder '{}' has no event file with a graph, and no checkpoint with a .meta file",
         folder.string());
  }
  return read_file(meta);
}

std::string read_graph(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return read_graph_in_folder(path);
  if (fs::is_regular_file(path, ignored)) {
    const InputFile file(path);
    if (summary::starts_with_record(file.read(0, std::min<uint64_t>(file.size(), 64)))) {
      std::string graph = last_logged_graph({path});
      if (graph.empty()) fail("the event file '{}' has no graph", path.string());
      return graph;
    }
  }
  return read_file(path);
}

/// The first bytes of a binary model that need not be read whole, or "". The message holds all weights once
/// more, and gives them up as the tensors are made.
std::string head_of_binary_model(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return "";
  const InputFile file(path);
  std::string head = file.read(0, std::min<uint64_t>(file.size(), 4096));
  if (summary::starts_with_record(head) || looks_like_saved_model(head) || looks_like_text(head)) return "";
  check_limit(&Limits::record_bytes, file.size(), "'{}', a graph of {} bytes,", path.string(), file.size());
  return head;
}

/// `bytes` are all there is, or the head of what `parse` reads.
Graph graph_from(std::string_view bytes, const BinaryParser& parse, const std::optional<fs::path>& folder,
                 const ImportOptions& options) {
  check_limit(&Limits::record_bytes, bytes.size(), "a graph of {} bytes", bytes.size());
  if (looks_like_saved_model(bytes)) return import_saved_model(bytes, folder, options);
  if (!options.signature.empty()) fail("only a SavedModel has signatures");
  Graph graph = onnx::looks_like_model(bytes) ? onnx::import_model(parse, folder, options)
                                              : build_graph(parse_message(bytes, parse), options);
  if (!options.weights.empty()) graph = with_weights(graph, Checkpoint(options.weights));
  return options.trainable ? thaw(graph) : graph;
}

}  // namespace

void export_graph(const Graph& graph, const fs::path& path) {
  if (path.extension() != ".onnx") return write_graph_def(graph, path);
  write_file(path, onnx::serialize_model(graph));
}

Graph parse_graph(std::string_view bytes, const ImportOptions& options) {
  return graph_from(bytes, std::bind_front(parse_binary, bytes), std::nullopt, options);
}

Graph import_graph(const fs::path& path, const ImportOptions& options) {
  if (std::error_code ignored; fs::is_regular_file(path / saved_model_file, ignored))
    return import_graph(path / saved_model_file, options);
  const std::string head = head_of_binary_model(path), whole = head.empty() ? read_graph(path) : "";
  const auto parse = [&](google::protobuf::Message& message) {
    if (head.empty()) return parse_binary(whole, message);
    std::ifstream file(path, std::ios::binary);
    return message.ParseFromIstream(&file);
  };
  try {
    Graph graph = graph_from(head.empty() ? whole : head, parse, path.parent_path(), options);
    return_free_memory();
    return graph;
  } catch (const Error& error) {
    reject_foreign_model(path);
    fail("cannot import '{}': {}", path.string(), error.reason());
  }
}

}  // namespace gradweave
