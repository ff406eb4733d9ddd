// Examples as a Dataset.
#pragma once

#include "data/example_set.h"

namespace treadle {

// A window holds whole examples, each a sequence of its own.
std::shared_ptr<const Dataset> example_dataset(ExampleSet examples);

}  // namespace treadle
