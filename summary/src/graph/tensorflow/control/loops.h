// Builds our loops and branches from TensorFlow's, whose states may be lists.
#pragma once

#include "graph/tensorflow/control/lists.h"

namespace gradweave::tf {

/// Each call builds the body's nodes anew.
using BodyBuilder = std::function<ImportedValues(const ImportedValues& arguments)>;

ImportedValues build_loop(const ImportedValues& initial, const BodyBuilder& condition,
                          const BodyBuilder& step);
ImportedValues build_branch(const Output& condition, const BodyBuilder& if_true, const BodyBuilder& if_false);

}  // namespace gradweave::tf
