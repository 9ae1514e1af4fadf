// Where the demos get their images.
#pragma once

#include <gradweave/data.h>

#include "support/flags.h"

namespace gradweave::apps {

/// Reads --data. Without it, looks for the set "mnist" or "fashion-mnist" in $GRADWEAVE_DATA, in the user's
/// cache and where Debian installs it, and then downloads it. If MNIST cannot be had, says so and takes
/// Debian's Fashion-MNIST.
ImageSet load_images(const Flags& flags, std::string_view name, const ImageSetOptions& options = {});

/// MNIST as the classic tutorials have it: rows of pixels, one-hot labels, and the first 5,000 training
/// images held out (of a small --data, a tenth).
ImageSet load_mnist(const Flags& flags);

/// The mean of a scalar over all of `data`, which is fed to `x` and `y` in batches. The ranks share the work.
double mean_over(const Dataset& data, Session& session, const Output& x, const Output& y,
                 const Output& scalar, const World& world = {});

}  // namespace gradweave::apps
