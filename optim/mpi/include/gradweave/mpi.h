// Data-parallel training on MPI. Link gradweave::mpi.
#pragma once

#include <gradweave/gradweave.h>

namespace gradweave::mpi {

/// The processes that `mpirun` started together with this one, all of which must call it. In a process that
/// was started in another way, it gives that process alone, and does not start MPI.
///
/// It starts MPI and ends it at exit, unless the program has started MPI itself and so will end it too.
World join();

}  // namespace gradweave::mpi
