// The config.json of a dense model of about the requested size, in which every fourth layer attends, or else the last.
#pragma once

#include "models/architecture.h"

namespace treadle {

Json kimi_linear_for_size(const SizeRequest& request);
Json qwen35_for_size(const SizeRequest& request);

}  // namespace treadle
