// Running text as a Dataset.
#pragma once

#include "data/corpus.h"

namespace treadle {

// Windows cut through documents. Shuffling gives each epoch its own order and its own window borders.
std::shared_ptr<const Dataset> text_dataset(Corpus corpus);

}  // namespace treadle
