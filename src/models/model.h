// A model as files hold it.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/host_tensor.h"
#include "models/architecture.h"
#include "text/tokenizer.h"

namespace treadle {

// By parameter name, with each parameter's shape, in any floating-point encoding.
using Weights = std::map<std::string, HostTensor>;

struct Model {
  std::shared_ptr<const Architecture> architecture;
  Weights weights;
  std::shared_ptr<const Tokenizer> tokenizer;  // Null if the files have none.
};

}  // namespace treadle
