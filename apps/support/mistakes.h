#pragma once

#include <gradweave/data/pictures.h>
#include <gradweave/summary/writer.h>

namespace gradweave::apps {

/// Logs `confusion_matrix` and `worst_mistakes`, each as a picture and as a table with the names in it.
/// `probabilities` are a model's for these `rows` of the set.
void log_mistakes(summary::Writer writer, const PictureSet& set, const std::vector<int64_t>& rows,
                  const Tensor& probabilities, int64_t step);

}  // namespace gradweave::apps
