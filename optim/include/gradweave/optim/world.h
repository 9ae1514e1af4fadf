#pragma once

#include <gradweave/data/batches.h>
#include <gradweave/ops/layers.h>
#include <gradweave/summary/saver.h>

namespace gradweave {

namespace detail {
class Ranks;
}

/// The processes, or ranks, that train one model together. `mpi::join()` gives those that `mpirun` started.
/// It is a cheap handle.
///
/// All ranks must call `sum` and `broadcast`, and run the nodes of `mean` and of a `data_parallel` optimizer,
/// in the same order and on one thread at a time. If one does something else or ends, the others throw.
class World {
 public:
  /// This process alone, for which all that follows changes nothing.
  World() = default;

  /// From 0 up to but without `size()`. Rank 0 is the one to log and save.
  int rank() const;
  int size() const;
  /// This rank's part of each batch, for BatchOptions.
  Shard shard() const { return {rank(), size()}; }

  /// Turns a mean over this rank's rows into the mean over the rows of all ranks. The rows are the first axis
  /// of the first placeholder of shape [any, ...] that `value` depends on; without one, ranks count alike.
  /// Its gradient is right once a `data_parallel` optimizer has averaged it.
  Output mean(const Output& value) const;
  /// The sum of each rank's `number`.
  double sum(double number) const;

  /// Gives every rank the variables of rank 0, and random numbers of its own for dropout. Returns rank 0's
  /// `progress`. Call it once the graph is built, and after rank 0 has restored a checkpoint.
  Progress broadcast(Session session, const Progress& progress = {}) const;

 private:
  friend class detail::Ranks;
  explicit World(detail::Ranks* ranks) : ranks_(ranks) {}

  detail::Ranks* ranks_ = nullptr;
};

/// Batch norm with the statistics of all ranks' rows. Its name and variables are those of `BatchNorm`.
class SyncBatchNorm : public BatchNorm {
 public:
  explicit SyncBatchNorm(World world, BatchNormOptions options = {}, std::string_view name = {});

 protected:
  BatchNormResult normalize(const Output& x, const Output& gamma, const Output& beta,
                            NormOptions options) const override;

 private:
  World world_;
};

}  // namespace gradweave
