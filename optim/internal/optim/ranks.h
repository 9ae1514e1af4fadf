// What stands behind a World of several processes. gradweave::mpi implements it, so optim needs no MPI.
#pragma once

#include <gradweave/optim/world.h>

namespace gradweave::detail {

enum class Combine {
  sum,
  /// Weighted by each rank's rows.
  mean,
};

/// Lives as long as the process.
class Ranks {
 public:
  /// Null for a process that is alone.
  static Ranks* of(const World& world) { return world.ranks_; }
  World world() { return World(this); }

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Adds nodes that combine `values`, which are reals of one dtype, with those of the other ranks. A
  /// rank whose `rows` are 0 adds nothing, even if its values are NaN.
  virtual std::vector<Output> all_reduce(const Output& rows, const std::vector<Output>& values,
                                         Combine how) = 0;
  virtual double sum(double number) = 0;
  virtual Progress broadcast(Session& session, Progress progress) = 0;

 protected:
  ~Ranks() = default;
};

}  // namespace gradweave::detail
