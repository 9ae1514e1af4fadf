#pragma once

namespace gradweave::bench {

/// Reads each kind of file at a usual size and at ten times that, and prints the time and the peak memory.
void report_growth();

}  // namespace gradweave::bench
