// Spreads a compiled formula over threads.
#pragma once

#include "backends/gpu/lowering/pointwise_code.h"

namespace treadle::gpu {

// `stored` has an entry for each term of the expression. A formula of one dimension is one row.
void launch_formula(Plan& plan, const FormulaCode& code, std::span<const StoredTerm> stored, const TensorType& whole);

}  // namespace treadle::gpu
