#pragma once

#include <gradweave/summary.h>

#include "support/flags.h"

namespace gradweave::apps {

/// The model of --from without its last layer.
class Backbone {
 public:
  explicit Backbone(const PictureFlags& flags) : Backbone(flags, import_graph(*flags.from)) {}

  /// The height that the model takes, or 0 if it takes any.
  int64_t size() const { return std::max<int64_t>(height_, 0); }
  /// From RGB images of any size, with pixels from 0 to 1, to [batch, features].
  Output operator()(const Output& images) const;

 private:
  Backbone(PictureFlags flags, const Graph& model);

  PictureFlags flags_;
  Pretrained layers_;
  bool has_channels_first_;
  int64_t height_, width_, channels_;
};

}  // namespace gradweave::apps
