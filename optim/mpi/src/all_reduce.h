#pragma once

#include "optim/ranks.h"

namespace gradweave::mpi {

/// As `Ranks::all_reduce`.
Node all_reduce(const Output& rows, const std::vector<Output>& values, detail::Combine how);

}  // namespace gradweave::mpi
