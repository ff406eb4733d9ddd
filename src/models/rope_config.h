#pragma once

#include "layers/rope_frequencies.h"
#include "models/config_reader.h"

namespace treadle {

// From rope_theta and rope_scaling, or from rope_parameters, with transformers' defaults and order of preference.
RopeConfig read_rope_config(const ConfigReader& config, int64_t context_length);

}  // namespace treadle
