#pragma once

#include "backends/gpu/plan.h"

namespace treadle::gpu {

// Each row of y is the sum of the rows of x that it picks, in order, times its weight if there are any. Every row has
// the same number of picks, and a pick of -1 is none.
void add_gathered_rows(Plan& plan, Ref x, Ref picks, Ref y, Ref weights = {});

}  // namespace treadle::gpu
