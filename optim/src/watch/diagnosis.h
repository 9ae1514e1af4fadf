#pragma once

#include <set>

#include "watch/vitals.h"
#include "watch/watched_layers.h"

namespace gradweave {

/// Turns the vitals of one training into warnings. It tells of each layer's trouble once, and of all layers
/// with the same trouble in one sentence.
class Diagnosis {
 public:
  explicit Diagnosis(const std::vector<WatchedLayer>& layers)
      : layers_(layers), starved_looks_(layers.size()) {}

  std::vector<std::string> before_step(std::span<const LayerVitals> vitals, double loss);
  /// `loss_after` gives the loss of the same batch with the new weights, and is called only if need be.
  std::vector<std::string> after_step(std::span<const LayerVitals> vitals, double loss,
                                      const std::function<double()>& loss_after);

 private:
  /// Warnings come in this order.
  enum class Trouble { detached, dead, saturated, exploding, starved, overshooting };
  /// The layers that newly have one trouble, and what is said of the first.
  struct Finding {
    std::string description;
    std::vector<const WatchedLayer*> layers = {};
  };

  void note(Trouble trouble, size_t layer, const std::string& description);
  std::vector<std::string> take_warnings();

  const std::vector<WatchedLayer>& layers_;
  std::set<std::pair<Trouble, size_t>> reported_;
  std::map<Trouble, Finding> findings_;
  /// For each layer, the looks in a row at which its gradient was next to nothing.
  std::vector<int> starved_looks_;
  std::optional<double> first_loss_;
  double usual_activations_ = 1;
};

}  // namespace gradweave
