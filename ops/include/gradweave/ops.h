// The built-in ops, their gradients and the initializers.
#pragma once

#include <gradweave/core.h>
#include <gradweave/ops/arrays.h>
#include <gradweave/ops/control.h>
#include <gradweave/ops/gradients.h>
#include <gradweave/ops/init.h>
#include <gradweave/ops/losses.h>
#include <gradweave/ops/math.h>
#include <gradweave/ops/nn.h>
#include <gradweave/ops/random.h>
#include <gradweave/ops/reductions.h>
#include <gradweave/ops/table.h>
#include <gradweave/ops/updates.h>
