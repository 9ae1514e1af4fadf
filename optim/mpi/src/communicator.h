// The only place that calls MPI. MPI's own errors, such as a lost connection, end the job.
#pragma once

#include <gradweave/core/tensor.h>

#include <functional>

namespace gradweave::mpi {

/// Starts MPI if a launcher has started this process. False if there is no other rank. Call it once, before
/// anything below.
bool connect();

int own_rank();
int rank_count();

/// What the ranks come together for.
enum class Purpose : int32_t { all_reduce, sum, broadcast, end };

/// Begins each exchange. It waits for all ranks, and returns the sum of their numbers. Unless all have come
/// for the same purpose, and with the same `signature` of what is to follow, all throw, now and from then on.
/// So a rank that fails or takes another path leaves none waiting.
double meet(Purpose purpose, uint64_t signature, double number = 0);

/// Sums float32 or float64 over the ranks. After a timeout, both tensors must stay.
void add_up(const Tensor& own, Tensor& sums);

/// Queues an exchange, which must not throw. An `early` one begins at once, beside the caller.
void post(std::function<void()> exchange, bool early);
/// `meet` does this first.
void finish_posted();

void copy_from_rank_0(void* data, size_t bytes);

}  // namespace gradweave::mpi
