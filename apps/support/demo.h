// What the demos share, so that each of them shows little but its model.
#pragma once

#include <gradweave/gradweave.h>

#include "support/flags.h"
#include "support/images.h"
#include "support/log_folder.h"
#include "support/ranks.h"
#include "support/training.h"
