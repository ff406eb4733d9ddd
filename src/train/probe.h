// A little of a run's data, kept with its checkpoint, by which an export shows how much of the tuning it kept.
#pragma once

#include <optional>

#include "core/token_batch.h"
#include "data/dataset.h"
#include "generate/scorer.h"

namespace treadle {

void save_probe(const Path& run, const Dataset& data, int64_t seq_len);
// None if the folder has none.
std::optional<TokenBatch> load_probe(const Path& run, int64_t vocab_size);

// The mean over the targets.
double probe_loss(Scorer& scorer, const TokenBatch& probe);

}  // namespace treadle
