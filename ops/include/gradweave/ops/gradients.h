#pragma once

#include <gradweave/core/session.h>

namespace gradweave {

/// Builds the derivative of the sum of `y` with respect to each of `xs`, as ordinary nodes under
/// `gradients/`, which can be differentiated again. Gives no tensor for an x that `y` does not depend on.
std::vector<Output> gradients(const Output& y, const std::vector<Output>& xs, std::string_view name = {});

/// The same for one x, with zeros if `y` does not depend on it.
Output gradient(const Output& y, const Output& x, std::string_view name = {});

struct GradientCheckOptions {
  /// The step of the central differences. The default suits float64.
  double step = 1e-6;
};

/// Compares the gradients of `y` with central differences, for each real tensor in `feeds`, and returns the
/// largest error over the largest gradient (or over 1, if that is more). Adds nodes to the graph.
double gradient_error(Session& session, const Output& y, const Feeds& feeds,
                      GradientCheckOptions options = {});

}  // namespace gradweave
