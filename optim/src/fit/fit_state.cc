#include "fit/fit_state.h"

#include <cmath>

namespace gradweave {
namespace {

constexpr std::string_view history_prefix = "history/";
/// For each score, the epochs that have it. Without this, all do.
constexpr std::string_view presence_prefix = "scored/";
constexpr std::string_view best_prefix = "best/";

}  // namespace

Progress FitState::to_progress() const {
  Progress progress{step, place.to_numbers(), {{"totals", Tensor::of({totals.size()}, totals)}}};
  progress.numbers["fingerprint"] = static_cast<int64_t>(fingerprint);
  for (size_t epoch = 0; epoch < epochs.size(); ++epoch) {
    for (const auto& [name, value] : epochs[epoch]) {
      Tensor& series = progress.tensors[std::string(history_prefix) + name];
      Tensor& is_there = progress.tensors[std::string(presence_prefix) + name];
      if (!series) {
        series = Tensor::of({epochs.size()}, std::vector<double>(epochs.size(), NAN));
        is_there = Tensor(DType::boolean, {epochs.size()});
      }
      series.values<double>()[epoch] = value;
      is_there.values<bool>()[epoch] = true;
    }
  }
  for (const auto& [key, values] : best_weights) progress.tensors[std::string(best_prefix) + key] = values;
  return progress;
}

void FitState::restore(const Progress& saved) {
  step = saved.step;
  place = DataPlace::from_numbers(saved.numbers).value_or(place);
  if (saved.numbers.contains("fingerprint")) fingerprint = saved.numbers.at("fingerprint");
  for (const auto& [name, tensor] : saved.tensors) {
    if (name == "totals") {
      totals = tensor.to_vector<double>();
    } else if (name.starts_with(best_prefix)) {
      best_weights[name.substr(best_prefix.size())] = tensor;
    } else if (name.starts_with(history_prefix)) {
      const std::vector<double> series = tensor.to_vector<double>();
      epochs.resize(std::max(epochs.size(), series.size()));
      const std::string score = name.substr(history_prefix.size());
      const auto presence = saved.tensors.find(std::string(presence_prefix) + score);
      std::vector<bool> is_there =
          presence == saved.tensors.end() ? std::vector<bool>() : presence->second.to_vector<bool>();
      is_there.resize(series.size(), true);
      for (size_t epoch = 0; epoch < series.size(); ++epoch) {
        if (is_there[epoch]) epochs[epoch][score] = series[epoch];
      }
    }
  }
}

}  // namespace gradweave
