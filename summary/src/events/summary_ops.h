#pragma once

#include <gradweave/core/op.h>

namespace gradweave::summary {

/// ScalarSummary, HistogramSummary, ImageSummary and MergeSummary.
std::span<const OpDef* const> summary_ops();

}  // namespace gradweave::summary
