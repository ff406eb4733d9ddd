#pragma once

#include "report/history.h"
#include "train/preparation.h"

namespace treadle {

// What a person should know before the first step.
std::string describe_parameters(const Recipe& recipe);

std::vector<Fact> describe_run(const Recipe& recipe, const TrainingData& data, const Backend& backend,
                               const Trainer& trainer);

}  // namespace treadle
