#pragma once

namespace gradweave {

/// Hands the system what the C library keeps of freed memory. For after something large has gone for good.
void return_free_memory();

}  // namespace gradweave
