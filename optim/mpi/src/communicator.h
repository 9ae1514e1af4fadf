// The only place that calls MPI. MPI's own errors, such as a lost connection, end the job.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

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

/// Replaces each value by its sum over the ranks.
void add_up(std::span<float> values);
void add_up(std::span<double> values);

void copy_from_rank_0(void* data, size_t bytes);

}  // namespace gradweave::mpi
