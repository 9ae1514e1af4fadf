// Optimizers and training.
#pragma once

#include <gradweave/ops/image_layers.h>
#include <gradweave/ops/layers.h>
#include <gradweave/optim/model.h>
#include <gradweave/optim/optimizer.h>
#include <gradweave/optim/schedules.h>
#include <gradweave/optim/watch.h>
#include <gradweave/optim/world.h>
