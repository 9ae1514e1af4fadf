// Jobs that cannot share a process with other tests. tests/interop/test_mpi.py names one, and reads its
// output.
#include <gradweave/mpi.h>
#include <mpi.h>
#include <unistd.h>

#include <cstdio>

namespace gw = gradweave;

static bool hangs_in_broadcast = false;

// MPI's profiling interface lets a program stand in for any of its calls.
int MPI_Ibcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm ranks, MPI_Request* request) {
  if (hangs_in_broadcast) pause();
  return PMPI_Ibcast(data, count, type, root, ranks, request);
}

static void run(std::string_view job) {
  const gw::World world = gw::mpi::join();
  const bool strays = world.rank() == 1;
  if (job == "ends-early" && strays) return;
  if (job == "hangs" && strays) pause();
  hangs_in_broadcast = job == "hangs-in-broadcast" && world.rank() == 0;
  if (job == "throws" && strays) throw gw::Error("a mistake of its own");

  const gw::Graph g;
  auto ones = gw::variable(g, "ones", {job == "other-variables" && strays ? 3 : 2}, gw::init::ones());
  auto mean = world.mean(job == "other-tensors" && strays ? gw::reduce_sum(ones) : ones);
  gw::Session session(g);
  world.broadcast(session);
  session.run(mean);
  std::printf("%g ranks\n", world.sum(1));
}

int main(int argc, char** argv) {
  const std::string_view job = argc > 1 ? argv[1] : "";
  if (job == "starts-mpi-itself") MPI_Init(&argc, &argv);
  try {
    run(job);
  } catch (const gw::Error& error) {
    std::fprintf(stderr, "rank %d: %s\n", gw::mpi::join().rank(), error.what());
    return 1;
  }
  int is_started = 0;
  MPI_Initialized(&is_started);
  if (!is_started) std::puts("MPI was not started");
  if (job == "starts-mpi-itself") MPI_Finalize();
}
