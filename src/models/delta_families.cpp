#include "models/family.h"

namespace treadle {

std::span<const Family> delta_families() { return {}; }

}  // namespace treadle
