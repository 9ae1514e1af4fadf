#pragma once

#include <gradweave/core/session.h>
#include <gradweave/data/dataset.h>

namespace gradweave {

/// Feeds a data set's columns, in order, to a model's placeholders.
class Feeder {
 public:
  /// Throws unless there is a column for each placeholder.
  Feeder(const std::vector<Output>& placeholders, const Dataset& data);

  /// Converts each column to its placeholder's dtype, and adds or drops axes of size 1. The result is valid
  /// until the next call.
  const Feeds& operator()(Batch batch);
  /// Of the last batch.
  int64_t rows() const { return feeds_[0].value.shape()[0]; }

 private:
  Feeds feeds_;
  std::vector<std::string> columns_;
};

}  // namespace gradweave
