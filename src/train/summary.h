#pragma once

#include "report/history.h"
#include "train/preparation.h"

namespace treadle {

// What a person should know before the first step. `memory_bytes` is what the whole process will take.
std::vector<Fact> describe_run(const Recipe& recipe, const TrainingData& data, const Backend& backend,
                               Recompute recompute, int64_t memory_bytes);

}  // namespace treadle
