// The kinds of work that commands do, for Invocation::place(). What each is given must outlive it.
#pragma once

#include "backends/split/rehearsal.h"
#include "generate/session.h"
#include "models/model.h"
#include "train/trainer.h"

namespace treadle {

// A full context, and the largest pass.
Rehearsal session_rehearsal(const Model& model, const SessionOptions& options);
// Recomputing costs less than running a layer on the CPU, so it counts on that unless the options rule it out.
Rehearsal training_rehearsal(const Architecture& architecture, TrainerOptions options);

}  // namespace treadle
