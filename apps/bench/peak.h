#pragma once

namespace gradweave::bench {

/// GFLOP/s of `threads` threads that do nothing but multiply and add in the widest vectors there are.
double measure_peak(int threads);

}  // namespace gradweave::bench
