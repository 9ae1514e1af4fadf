// Attributes on a decaying schedule's result, by which `fit` sees how much of it is left.
#pragma once

namespace gradweave {

inline constexpr const char* first_rate_attr = "_gradweave_first_rate";
inline constexpr const char* final_rate_attr = "_gradweave_final_rate";

/// On the result of `plateau_decay`: the key of the rate's variable, and the options.
inline constexpr const char* plateau_attr = "_gradweave_plateau";
inline constexpr const char* factor_attr = "_gradweave_factor";
inline constexpr const char* patience_attr = "_gradweave_patience";
inline constexpr const char* min_rate_attr = "_gradweave_min_rate";
inline constexpr const char* min_delta_attr = "_gradweave_min_delta";

/// The variable behind `Model::steps_from_now`.
inline constexpr const char* schedule_start_key = "schedule_start";

}  // namespace gradweave
