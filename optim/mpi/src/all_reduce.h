#pragma once

#include "optim/ranks.h"

namespace gradweave::mpi {

/// As `Ranks::all_reduce`.
std::vector<Output> all_reduce(const Output& rows, std::vector<Output> values, detail::Combine how);

}  // namespace gradweave::mpi
