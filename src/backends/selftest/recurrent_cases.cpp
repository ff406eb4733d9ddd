#include "backends/selftest/table.h"

namespace treadle::cases {

void add_recurrent_cases(Table& /*table*/) {}

}  // namespace treadle::cases
