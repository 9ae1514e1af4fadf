#pragma once

#include <gradweave/gradweave.h>

namespace gw = gradweave;

/// One step of a recipe, as a user of gradweave would write it. recipe_ops.py has TensorFlow's spelling.
std::vector<gw::Output> build_step(const std::string& op, const std::vector<gw::Output>& x,
                                   const std::vector<int64_t>& p);
