// Tensors, graphs and sessions.
#pragma once

#include <gradweave/core/error.h>
#include <gradweave/core/limits.h>
#include <gradweave/core/op.h>
#include <gradweave/core/parallel.h>
#include <gradweave/core/session.h>
#include <gradweave/core/sources.h>
