// Clearing, and sums in a fixed order, which finish the reductions that other kernels start.
#pragma once

#include "backends/gpu/plan.h"

namespace treadle::gpu {

// Of any elements, so long as it is whole words.
void add_clear(Plan& plan, Ref buffer);

// Sees `partials` as rows of total.size() floats, whatever its own shape, and stores their sum in `total` or adds it.
void add_column_sums(Plan& plan, Ref partials, Ref total, bool accumulate);

// Sees `x` as totals.size() rows, and stores the sum of each. A row has one group of threads.
void add_row_sums(Plan& plan, Ref x, Ref totals);

}  // namespace treadle::gpu
