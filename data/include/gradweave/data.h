// Data files, data sets and batches.
#pragma once

#include <gradweave/core.h>
#include <gradweave/data/csv.h>
#include <gradweave/data/dataset.h>
#include <gradweave/data/encoder.h>
#include <gradweave/data/files.h>
#include <gradweave/data/images.h>
#include <gradweave/data/pictures.h>
#include <gradweave/data/progress_bar.h>
