#pragma once

#include <gradweave/core/session.h>
#include <gradweave/data/dataset.h>
#include <gradweave/optim/objectives.h>

namespace gradweave {

/// Feeds a data set's columns to a model's placeholders.
class Feeder {
 public:
  /// Without a `target`, a column of targets may be there and is left out. Throws if the columns do not fit.
  Feeder(const std::vector<Output>& inputs, const Dataset& data, const Output& target = {},
         TargetKind kind = TargetKind::any);

  /// The columns that are fed, in the placeholders' order. Batches must come from here.
  const Dataset& data() const { return data_; }
  /// A warning, if the columns' names speak against their order; else "".
  const std::string& doubt() const { return doubt_; }

  /// Converts each column to its placeholder's dtype, and adds or drops axes of size 1. The result is valid
  /// until the next call.
  const Feeds& operator()(Batch batch);
  /// Of the last batch.
  int64_t rows() const { return feeds_[0].value.shape()[0]; }

 private:
  Feeds feeds_;
  TargetKind kind_;
  Dataset data_;
  std::string doubt_;
};

}  // namespace gradweave
