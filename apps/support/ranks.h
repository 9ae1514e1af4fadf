#pragma once

#include <gradweave/optim/world.h>

namespace gradweave::apps {

/// For `Demo::join`: `mpi::join()`, or in a build without MPI this process alone. Link gradweave_demo_ranks.
World join_ranks();

}  // namespace gradweave::apps
