#include "fit/monitor.h"

#include <cmath>

#include "core/fail.h"
#include "optimizers/schedule_marks.h"

namespace gradweave {

Monitor::Monitor(const detail::CompiledModel& model, const FitOptions& options)
    : name_(!options.monitor.empty() ? options.monitor
            : options.validation     ? "val_loss"
                                     : "loss") {
  const bool validates = options.validation && name_.starts_with(validation_prefix);
  const auto rule = std::ranges::find(model.rules, name_.substr(validates ? validation_prefix.size() : 0),
                                      &detail::ScoreRule::name);
  is_from_callback_ = rule == model.rules.end();
  if (is_from_callback_ && !options.higher_is_better.has_value()) {
    std::string names;
    for (const detail::ScoreRule& known : model.rules) names += fmt::format("'{}', ", known.name);
    fail(
        "cannot monitor '{}': the scores are {}and with validation data those after 'val_'. For one that "
        "'on_epoch' adds, set 'higher_is_better'",
        name_, names);
  }
  sign_ = options.higher_is_better.value_or(!is_from_callback_ && rule->higher_is_better) ? 1 : -1;
  for (const Output& rate : model.plateaus) plateaus_.push_back({rate});
}

void Monitor::follow(const Scores& scores) {
  const double value = scores.contains(name_) ? sign_ * scores.at(name_) : NAN;
  if (!std::isnan(value) && (best_ < 0 || value > best_value_)) {
    best_ = epochs_seen_;
    best_value_ = value;
  }
  ++epochs_seen_;
  for (Plateau& plateau : plateaus_) {
    const Attrs& marks = plateau.rate.node().attrs();
    const bool improves = value > plateau.best.value_or(-INFINITY) + marks.get<double>(min_delta_attr);
    if (improves) plateau.best = value;
    plateau.is_due = !improves && ++plateau.epochs_waited >= marks.get<int64_t>(patience_attr);
    if (improves || plateau.is_due) plateau.epochs_waited = 0;
  }
}

void Monitor::lower_rates(Session& session) const {
  for (const Plateau& plateau : plateaus_) {
    if (!plateau.is_due) continue;
    const Attrs& marks = plateau.rate.node().attrs();
    const Variable rate = session.graph().variable(marks.get<std::string>(plateau_attr));
    const double lower = std::max(session.value(rate).item<double>() * marks.get<double>(factor_attr),
                                  marks.get<double>(min_rate_attr));
    session.set_value(rate, Tensor::scalar(static_cast<float>(lower)));
  }
}

}  // namespace gradweave
