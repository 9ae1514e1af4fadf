#pragma once

#include <cstdint>
#include <span>

namespace gradweave {

/// Fills `addresses` with the return addresses that lead to the caller, innermost first, and gives their
/// number. It leaves out the frames that lie above `boundary` on the stack.
size_t return_addresses(std::span<uintptr_t> addresses, uintptr_t boundary);

}  // namespace gradweave
