// All of gradweave. Link gradweave::gradweave.
#pragma once

#include <gradweave/core.h>
#include <gradweave/data.h>
#include <gradweave/ops.h>
#include <gradweave/optim.h>
#include <gradweave/summary.h>
