#pragma once

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

namespace gradweave {

/// Whether mpirun, mpiexec or srun has started this process as one of several. The innermost launcher counts.
inline bool is_one_of_several() {
  const auto number = [](const char* name) {
    const char* value = std::getenv(name);
    return value ? std::strtol(value, nullptr, 10) : -1;
  };
  for (const char* size :
       {"OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (number(size) > 0) return number(size) > 1;
  }
  // A batch script has SLURM_NTASKS too, and so has a program that it starts alone.
  const bool is_in_step =
      number("SLURM_STEP_ID") >= 0 || number("SLURM_STEPID") >= 0 || !std::getenv("SLURM_JOB_ID");
  if (is_in_step && number("SLURM_PROCID") >= 0 && number("SLURM_NTASKS") > 1) return true;
  return std::max({number("PMIX_RANK"), number("PMI_RANK"), number("SLURM_PROCID")}) > 0;
}

}  // namespace gradweave
