#pragma once

#include "checkpoint/bundle/bundle.h"
#include "checkpoint/conversion.h"

namespace gradweave {

/// What a checkpoint holds beside the variables.
inline constexpr std::string_view step_key = "gradweave/step";
inline constexpr std::string_view number_key_stem = "gradweave/numbers/";
inline constexpr std::string_view tensor_key_stem = "gradweave/tensors/";
/// An int64 vector of pairs: a random stream's key, and the number of runs that have drawn from it.
inline constexpr std::string_view random_counters_key = "gradweave/random_counters";

/// On an imported variable: the key from which its graph's Saver restores it, or "" if it does not, and the
/// slice in TensorFlow's spelling, as in "10 4 0,5:-". They do not hold for the checkpoints that we write.
inline constexpr const char* saved_key_attr = "_gradweave_saved_key";
inline constexpr const char* saved_slice_attr = "_gradweave_saved_slice";

/// A restore in its three stages, which fail for different reasons.
class Restoration {
 public:
  /// Pairs variables with entries. Throws if they do not fit.
  Restoration(Session session, Checkpoint checkpoint, const RestoreOptions& options);
  /// Reads all that `apply` will. Throws if it is damaged.
  void verify(bool with_random_counters);
  void apply();

  const RestoreReport& report() const { return report_; }

 private:
  /// Where a variable's value comes from.
  struct Source {
    const CheckpointEntry* entry;
    /// If it is not stored as it is. `verify` then sets `converted`.
    std::optional<Conversion> conversion;
    /// If it is a part of its entry, where it begins in it.
    std::vector<int64_t> corner;
    Tensor converted = {};
  };

  Session session_;
  Checkpoint checkpoint_;
  std::vector<Variable> variables_;
  /// One for each of these.
  std::vector<Source> sources_;
  std::optional<std::vector<int64_t>> random_counters_;
  RestoreReport report_;
};

}  // namespace gradweave
