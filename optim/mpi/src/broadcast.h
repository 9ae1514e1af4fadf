#pragma once

#include <gradweave/summary/saver.h>

namespace gradweave::mpi {

/// As `World::broadcast`.
Progress broadcast(Session& session, Progress progress);

}  // namespace gradweave::mpi
