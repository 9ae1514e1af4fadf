#include "watch/diagnosis.h"

#include "core/fail.h"

namespace gradweave {
namespace {

/// Sound trainings lose well over half of a wide layer's units.
constexpr double most_stuck_units = 0.95;
constexpr double largest_growth = 1e3;
/// Of the largest gradient of any layer.
constexpr double least_gradient_share = 1e-6;

bool is_detached(const WatchedLayer& layer) {
  return std::ranges::none_of(layer.weights,
                              [](const WatchedWeight& weight) { return bool(weight.gradient); });
}

}  // namespace

void Diagnosis::report(Trouble trouble, const std::function<bool(size_t)>& have,
                       const std::function<std::string(size_t)>& describe,
                       std::vector<std::string>& warnings) {
  std::vector<size_t> found;
  for (size_t index = 0; index < layers_.size(); ++index) {
    if (have(index) && reported_.emplace(trouble, index).second) found.push_back(index);
  }
  if (found.empty()) return;
  const WatchedLayer& first = layers_[found[0]];
  std::string text = fmt::format("layer '{}' {}", first.name, describe(found[0]));
  if (found.size() == 2) text += fmt::format(". The same holds for '{}'", layers_[found[1]].name);
  if (found.size() > 2)
    text +=
        fmt::format(". The same holds for {} more, up to '{}'", found.size() - 1, layers_[found.back()].name);
  if (const std::string line = first.weights[0].variable.node().line(); !line.empty()) text += ". At " + line;
  warnings.push_back(std::move(text));
}

std::vector<std::string> Diagnosis::before_step(std::span<const LayerVitals> vitals, double loss) {
  if (!first_loss_) {
    first_loss_ = loss;
    usual_activations_ = std::max(1.0, vitals[0].activations);
  }
  std::vector<std::string> warnings;
  report(
      Trouble::detached, [&](size_t layer) { return is_detached(layers_[layer]); },
      [](size_t) {
        return "gets no gradient, so it never learns: the loss does not use its result, or only through "
               "stop_gradient, a cast to integers or the like. Connect it, or freeze it with "
               "set_trainable(false)";
      },
      warnings);

  const auto is_dead = [&](size_t layer) { return vitals[layer].dead > most_stuck_units; };
  report(
      Trouble::dead, is_dead,
      [&](size_t layer) {
        return fmt::format(
            "is dead: {:.0f}% of its ReLUs give 0 for every row, and pass no gradient. Lower the learning "
            "rate, "
            "look at its initial values and the scale of its inputs, or take leaky_relu",
            100 * vitals[layer].dead.value_or(0));
      },
      warnings);

  const auto is_saturated = [&](size_t layer) {
    return layers_[layer].is_hidden && vitals[layer].saturated > most_stuck_units;
  };
  report(
      Trouble::saturated, is_saturated,
      [&](size_t layer) {
        return fmt::format(
            "is saturated: {:.0f}% of its activations lie at their bounds, and pass almost no gradient. "
            "Scale its "
            "inputs, begin with smaller weights, or lower the learning rate",
            100 * vitals[layer].saturated.value_or(0));
      },
      warnings);

  // Activations may well grow towards large targets, but then the loss falls.
  report(
      Trouble::exploding,
      [&](size_t layer) {
        return loss >= first_loss_ && vitals[layer].activations > largest_growth * usual_activations_;
      },
      [&](size_t layer) {
        return fmt::format(
            "explodes: its activations are around {:.2g}. Lower the learning rate, set clip_norm, begin with "
            "smaller weights, or add a normalisation",
            vitals[layer].activations);
      },
      warnings);

  // A layer before one that starts at zero has no gradient in the first step, so it takes two looks.
  const double largest = std::ranges::max(vitals, {}, &LayerVitals::gradients).gradients;
  bool is_explained = false;
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    const bool is_starved =
        !is_detached(layers_[layer]) && vitals[layer].gradients < least_gradient_share * largest;
    starved_looks_[layer] = is_starved ? starved_looks_[layer] + 1 : 0;
    is_explained |= is_dead(layer) || is_saturated(layer);
  }
  report(
      Trouble::starved, [&](size_t layer) { return starved_looks_[layer] > 1 && !is_explained; },
      [&](size_t layer) {
        return fmt::format(
            "gets next to no gradient: around {:.2g}, where another layer gets {:.2g}. Look for weights of "
            "0, a "
            "rounding or many sigmoids after it, or add residual connections",
            vitals[layer].gradients, largest);
      },
      warnings);
  return warnings;
}

std::vector<std::string> Diagnosis::after_step(std::span<const LayerVitals> vitals, double loss,
                                               const std::function<double()>& loss_after) {
  // Small initial weights are soon outgrown, so a leap alone is no fault.
  const auto leaps = [&](size_t layer) { return vitals[layer].update_ratio > 1; };
  if (!(std::ranges::max(vitals, {}, &LayerVitals::update_ratio).update_ratio > 1)) return {};
  const double after = loss_after();
  std::vector<std::string> warnings;
  report(
      Trouble::overshooting, [&](size_t layer) { return leaps(layer) && !(after <= loss); },
      [&](size_t layer) {
        return fmt::format(
            "moved by {:.2g} times the size of its weights, and the batch's loss rose from {:.3g} to {:.3g}: "
            "the "
            "learning rate is too high. Lower it, or begin with warm_up",
            vitals[layer].update_ratio.value_or(0), loss, after);
      },
      warnings);
  return warnings;
}

}  // namespace gradweave
