// A list of launches, captured as a CUDA graph so that one call replays it.
#pragma once

#include "backends/cuda/launcher.h"

namespace treadle::cuda {

// Launches that do not depend on each other.
using Stage = std::vector<Enqueue>;

// `stages` is not empty.
Owned<CUgraphExec> capture_stages(const Context& context, std::span<const Stage> stages);

std::unique_ptr<gpu::Recording> record_stages(std::shared_ptr<const Context> context, std::vector<Stage> stages);

}  // namespace treadle::cuda
