// Optimizers and training.
#pragma once

#include <gradweave/optim/optimizer.h>
