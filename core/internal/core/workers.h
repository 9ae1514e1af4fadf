#pragma once

namespace gradweave {

/// How many threads `parallel_for` may use here. Only work whose every result gets the same arithmetic
/// however it is cut may be cut by this number.
int worker_count();

}  // namespace gradweave
