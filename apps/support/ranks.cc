#include "support/ranks.h"

#ifdef GRADWEAVE_HAS_MPI
#include <gradweave/mpi.h>
#endif

namespace gradweave::apps {

World join_ranks() {
#ifdef GRADWEAVE_HAS_MPI
  return mpi::join();
#else
  return {};
#endif
}

}  // namespace gradweave::apps
