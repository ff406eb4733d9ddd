#include "models/family.h"

namespace treadle {

std::span<const Family> rwkv_families() { return {}; }

}  // namespace treadle
