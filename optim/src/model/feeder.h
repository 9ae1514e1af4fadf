#pragma once

#include <gradweave/core/session.h>
#include <gradweave/data/dataset.h>
#include <gradweave/optim/objectives.h>

namespace gradweave {

/// A placeholder for targets or for the rows' weights, and the column that it looks for.
struct WantedColumn {
  Output placeholder;
  std::string name;
  TargetKind kind = TargetKind::any;
  std::optional<int64_t> ignored_label = {};
};

struct FeederOptions {
  std::vector<WantedColumn> targets = {};
  /// These go by name alone. Without such a column, each row weighs 1.
  std::vector<WantedColumn> weights = {};
  /// The names of columns that are not fed.
  std::vector<std::string> left_out = {};
  /// Without `targets`, this many columns may follow the inputs, and are left out.
  size_t spare_columns = 1;
  bool only_by_name = false;
};

/// Feeds a data set's columns to a model's placeholders.
class Feeder {
 public:
  /// Throws if the columns do not fit.
  Feeder(const std::vector<Output>& inputs, const Dataset& data, const FeederOptions& options);

  /// The columns that are fed, in the placeholders' order. Batches must come from here.
  const Dataset& data() const { return data_; }
  /// A warning, if the columns' names speak against their order; else "".
  const std::string& doubt() const { return doubt_; }
  /// The columns of weights that the data lacks.
  const std::vector<std::string>& missing_weights() const { return missing_weights_; }

  /// Converts each column to its placeholder's dtype, and adds or drops axes of size 1. The result is valid
  /// until the next call.
  const Feeds& operator()(Batch batch);
  /// Of the last batch.
  int64_t rows() const { return feeds_[0].value.shape()[0]; }

 private:
  std::vector<size_t> place_inputs_and_targets(const std::vector<Output>& inputs,
                                               const std::vector<std::string>& columns,
                                               const FeederOptions& options);

  /// The inputs, the targets, the weights that have a column, and those that have none.
  Feeds feeds_;
  std::vector<WantedColumn> targets_;
  size_t input_count_;
  Dataset data_;
  std::string doubt_;
  std::vector<std::string> missing_weights_;
};

}  // namespace gradweave
