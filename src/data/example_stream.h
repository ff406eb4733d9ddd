// The one pass over data that has examples: it checks, tokenizes and counts every record.
#pragma once

#include <functional>

#include "data/dataset.h"

namespace treadle {

// Gives `take` the examples in order, on the caller's thread, each with the number of its record among those that are
// kept. Throws unless there is one.
DataCounts read_examples(const Sources& sources, const DatasetOptions& options,
                         const std::function<void(const Example&, int64_t record)>& take);

}  // namespace treadle
