#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace gradweave {

/// "model.cc:42" for the first of these calls that is in neither our code nor the system's, or "". The first
/// use reads the program's debug information.
std::string first_user_line(std::span<const uintptr_t> return_addresses);

/// What a user must do for there to be lines.
const char* how_to_get_lines();

}  // namespace gradweave
