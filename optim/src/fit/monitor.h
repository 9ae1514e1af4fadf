// Following one score over the epochs. All of this is worked out anew from a resumed training's history.
#pragma once

#include "model/model_state.h"

namespace gradweave {

inline constexpr std::string_view validation_prefix = "val_";

class Monitor {
 public:
  /// Throws if the options name no score that there can be.
  Monitor(const detail::CompiledModel& model, const FitOptions& options);

  const std::string& name() const { return name_; }
  bool is_from_callback() const { return is_from_callback_; }
  /// The first of the best epochs, or -1.
  int64_t best() const { return best_; }

  /// Takes the next epoch's scores.
  void follow(const Scores& scores);
  /// Lowers the rates of `plateau_decay` for which that epoch was one too many.
  void lower_rates(Session& session) const;

 private:
  struct Plateau {
    Output rate;
    std::optional<double> best = {};
    int64_t epochs_waited = 0;
    bool is_due = false;
  };

  std::string name_;
  bool is_from_callback_ = false;
  /// 1 if higher is better, and else -1.
  double sign_ = -1;
  int64_t best_ = -1;
  double best_value_ = 0;
  int64_t epochs_seen_ = 0;
  std::vector<Plateau> plateaus_;
};

}  // namespace gradweave
