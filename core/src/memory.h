#pragma once

#include <cstddef>
#include <memory>

namespace gradweave {

/// A cache line, and the widest vector.
inline constexpr size_t memory_alignment = 64;

/// Uninitialised, aligned memory. Throws Error if there is not enough.
std::shared_ptr<void> allocate(size_t bytes);

}  // namespace gradweave
