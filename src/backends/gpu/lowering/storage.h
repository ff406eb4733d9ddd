// Which temporaries are kept in bfloat16, which halves their memory and the time to pass over them.
//
// A value is narrow if every kernel that touches it allows that, and if little is lost: either all its readers would
// round it anyway, or it comes from rounded operands. So the residual stream, norms' inputs and the scans' stay whole.
#pragma once

#include "backends/gpu/plan.h"

namespace treadle::gpu {

std::vector<Storage> choose_storage(const Plan& plan);

}  // namespace treadle::gpu
