#include "layers/experts.h"

namespace treadle {

Value experts(const Scope& /*scope*/, const ExpertsConfig& /*config*/, const Batch& /*batch*/, Value /*x*/) {
  fail("no experts yet");
}

}  // namespace treadle
