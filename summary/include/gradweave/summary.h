// All that a log directory holds: events for TensorBoard, graphs and checkpoints, in TensorFlow's formats.
#pragma once

#include <gradweave/summary/checkpoint.h>
#include <gradweave/summary/events.h>
#include <gradweave/summary/graph_file.h>
#include <gradweave/summary/ops.h>
#include <gradweave/summary/pretrained.h>
#include <gradweave/summary/projector.h>
#include <gradweave/summary/quantize.h>
#include <gradweave/summary/saver.h>
#include <gradweave/summary/writer.h>
