// TensorBoard's embedding projector. `Writer::embedding` is the usual way in.
#pragma once

#include <gradweave/summary/checkpoint.h>

namespace gradweave::summary {

/// One more thing to know about each point. The projector can label, colour and search by it.
struct LabelColumn {
  std::string name;
  std::vector<std::string> values;
};

struct EmbeddingOptions {
  /// One for each point. Tabs and line breaks become spaces, and a blank label becomes "(blank)".
  std::vector<std::string> labels = {};
  /// In place of `labels`, or beside them.
  std::vector<LabelColumn> columns = {};
  /// A picture for each point, [points, height, width] or [..., channels], scaled as `summary::image` does.
  Tensor sprites = {};
  /// How many steps of this embedding stay in the menu, or 0 for all. Beyond that, those in the middle are
  /// thinned out evenly. TensorBoard reads every one as it starts.
  int keep = 25;
};

/// Copies `vectors` [points, dimensions] into `folder`, and adds `<name>/step_<step>` to the menu of the
/// projector. It needs no TensorFlow, and works after the folder has moved. It replaces what was logged under
/// `name` at this step or later ones; all other entries of projector_config.pbtxt stay.
void project(const std::filesystem::path& folder, std::string_view name, const Tensor& vectors, int64_t step,
             const EmbeddingOptions& options = {});

/// Does the same for the tensor `key` of each checkpoint, and names the entries `<key>/<checkpoint>`. All are
/// kept. Returns those names.
std::vector<std::string> project_checkpoints(const std::filesystem::path& folder, std::string_view key,
                                             const std::vector<Checkpoint>& checkpoints,
                                             const EmbeddingOptions& options = {});

/// The classic way: copies nothing, but names the variable `key` and sets `model_checkpoint_path`. Only a
/// TensorBoard with TensorFlow can show it, and only while the checkpoint stays where it is.
void project_variable(const std::filesystem::path& folder, std::string_view key, const Checkpoint& checkpoint,
                      const EmbeddingOptions& options = {});

}  // namespace gradweave::summary
