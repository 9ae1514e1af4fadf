// All of gradweave. Link gradweave::gradweave.
#pragma once

#if __cplusplus <= 201703L
#error "gradweave needs C++20: compile with -std=c++20"
#else
#include <gradweave/core.h>
#include <gradweave/data.h>
#include <gradweave/ops.h>
#include <gradweave/optim.h>
#include <gradweave/summary.h>
#endif
