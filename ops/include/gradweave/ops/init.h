// Initial values for `variable`.
#pragma once

#include <gradweave/core/sources.h>

namespace gradweave::init {

Initializer zeros();
Initializer ones();
Initializer constant(double value);
/// These values, which are copied and converted to the variable's dtype.
Initializer values(const Tensor& values);
/// What `source`, such as another variable, holds when this variable is first needed or training begins.
Initializer from(const Output& source);

Initializer uniform(double low, double high);
Initializer normal(double stddev);
Initializer truncated_normal(double stddev);

/// These scale by the fans of a matrix [in, out] or a filter [..., in, out], as Keras's do.
Initializer glorot_uniform();
Initializer he_normal();

}  // namespace gradweave::init
