// The command line that the demos share.
#pragma once

#include <gradweave/optim/world.h>
#include <gradweave/summary/writer.h>

#include <filesystem>
#include <functional>
#include <optional>

namespace gradweave::apps {

struct PictureFlags {
  /// 0 is the size that `from` takes, or else the demo's own.
  int64_t size = 0;
  /// A model to fine-tune, the tensor of it that the new head reads, and what it expects of pixels from 0
  /// to 1.
  std::optional<std::filesystem::path> from = {};
  std::string features = {};
  std::vector<float> mean = {0};
  std::vector<float> stddev = {1};
};

struct Flags {
  /// Training ends at whichever of these comes first; 0 is no limit. Both count from the start of training.
  int64_t epochs = 0;
  int64_t steps = 0;
  int64_t batch_size = 100;
  double learning_rate = 1e-3;
  uint64_t seed = 0;
  int threads = 0;
  bool shuffle = true;
  /// 0 saves only at the end.
  int64_t checkpoint_every = 0;
  bool resume = false;
  bool profile = false;
  std::optional<std::filesystem::path> data = {};
  std::optional<std::filesystem::path> logdir = {};
  /// A demo that gives this a default takes --text in place of --data.
  std::filesystem::path text = {};
  std::optional<std::string> list_tensors = {};
  /// A demo that has these takes a folder of pictures as --data.
  std::optional<PictureFlags> pictures = {};
  /// The demo's name.
  std::string program = {};
  /// The ranks that share the training. Only rank 0 prints, logs and saves.
  World world = {};
};

struct Demo {
  std::string name;
  std::string about;
  Flags defaults;
  bool lists_tensors = false;
  /// `join_ranks`, for a demo that can train under mpirun. Any other refuses to.
  World (*join)() = nullptr;
};

/// Parses the command line and calls `body`. Returns the exit status: 0, 1 for bad input, 2 for a wrong call,
/// or 128 plus the number of the signal that ended the training.
int run_demo(int argc, char** argv, const Demo& demo, const std::function<void(const Flags&)>& body);

/// The flags that bear on the result, for TensorBoard's HParams table.
summary::HParams hparams(const Flags& flags);

}  // namespace gradweave::apps
