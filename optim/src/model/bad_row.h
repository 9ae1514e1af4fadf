#pragma once

#include "model/feeder.h"

namespace gradweave {

/// After the batch at `batching.from` has failed, or given a result that is not finite: tries its rows one by
/// one on `fetch`, which must change nothing. Returns what is wrong and in which row of the data set, or ""
/// if no row is to blame. `failure` is the batch's own message.
std::string explain_by_row(Session& session, Feeder feed, BatchOptions batching, const Output& fetch,
                           std::string_view failure);

}  // namespace gradweave
