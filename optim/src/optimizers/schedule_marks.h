// Attributes on a decaying schedule's result, by which `fit` sees how much of it is left.
#pragma once

namespace gradweave {

inline constexpr const char* first_rate_attr = "_gradweave_first_rate";
inline constexpr const char* final_rate_attr = "_gradweave_final_rate";

}  // namespace gradweave
