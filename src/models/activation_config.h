#pragma once

#include "layers/basic.h"
#include "models/config_reader.h"

namespace treadle {

// By any of the names that transformers has for it.
Activation read_activation(const ConfigReader& config, std::string_view key, Activation fallback);

}  // namespace treadle
