#include "peak.h"

#include <gradweave/ops/table.h>

#include <thread>

#include "timing.h"

namespace gradweave::bench {
namespace {

constexpr int chains = 12;
constexpr int rounds = 2'000'000;

/// Returns the number of operations. The chains are independent, so none waits for another.
template <class Vector>
__attribute__((always_inline)) inline double multiply_and_add() {
  volatile float unknown = 0.5F;
  const Vector factor = Vector{} + unknown;
  Vector sums[chains];
  for (Vector& sum : sums) sum = Vector{} + unknown;
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  for (int chain = 1; chain < chains; ++chain) sums[0] += sums[chain];
  for (size_t lane = 0; lane < sizeof(Vector) / sizeof(float); ++lane) unknown = sums[0][lane];
  return 2.0 * rounds * chains * sizeof(Vector) / sizeof(float);
}

double with_4_lanes() { return multiply_and_add<float __attribute__((vector_size(16)))>(); }
#ifdef __x86_64__
__attribute__((target("avx2,fma"))) double with_8_lanes() {
  return multiply_and_add<float __attribute__((vector_size(32)))>();
}
__attribute__((target("avx512f"))) double with_16_lanes() {
  return multiply_and_add<float __attribute__((vector_size(64)))>();
}
#endif

}  // namespace

double measure_peak(int threads) {
  double (*loop)() = with_4_lanes;
#ifdef __x86_64__
  if (instruction_set() == "x86-64-v3") loop = with_8_lanes;
  if (instruction_set() == "x86-64-v4") loop = with_16_lanes;
#endif
  const double operations = loop() * threads;
  return 1e-6 * operations / median_ms(0.3, [&](size_t) {
           std::vector<std::thread> team;
           for (int thread = 0; thread < threads; ++thread) team.emplace_back(loop);
           for (std::thread& thread : team) thread.join();
         });
}

}  // namespace gradweave::bench
