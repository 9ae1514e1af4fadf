// Summaries as graph ops. Each gives a string scalar: fetch it, and pass the value to `Writer::add`.
//
// The tag in TensorBoard is the open scope plus `name`, which may be any text. It gets a number only if
// another summary has it already.
#pragma once

#include <gradweave/core/graph.h>

namespace gradweave::summary {

/// `value` holds one number.
Output scalar(std::string_view name, const Output& value);

/// NaN and Inf are left out, with a warning.
Output histogram(std::string_view name, const Output& values);

struct ImageOptions {
  int max_images = 3;
};

/// `images` is [batch, height, width, 1, 3 or 4 channels]. uint8 is shown as it is. Reals are scaled image by
/// image, so that 0 is black, or grey if there are negative values; NaN and Inf are red.
Output image(std::string_view name, const Output& images, ImageOptions options = {});

/// One summary that holds all of these.
Output merge(const std::vector<Output>& summaries, std::string_view name = {});
/// Merges the summaries that the graph has so far, or those in `scope`. It is an error if there are none.
Output merge_all(const Graph& graph, std::string_view scope = {});

}  // namespace gradweave::summary
