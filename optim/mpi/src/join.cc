#include <gradweave/mpi.h>

#include "all_reduce.h"
#include "broadcast.h"
#include "communicator.h"

namespace gradweave::mpi {
namespace {

class MpiRanks final : public detail::Ranks {
 public:
  int rank() const override { return own_rank(); }
  int size() const override { return rank_count(); }
  std::vector<Output> all_reduce(const Output& rows, const std::vector<Output>& values,
                                 detail::Combine how) override {
    return mpi::all_reduce(rows, values, how);
  }
  double sum(double number) override { return meet(Purpose::sum, 0, number); }
  Progress broadcast(Session& session, Progress progress) override {
    return mpi::broadcast(session, std::move(progress));
  }
};

}  // namespace

World join() {
  static MpiRanks ranks;
  static const World world = connect() ? ranks.world() : World();
  return world;
}

}  // namespace gradweave::mpi
