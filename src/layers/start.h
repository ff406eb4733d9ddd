// The values that a parameter has before training.
#pragma once

#include <functional>
#include <vector>

#include "core/random.h"
#include "core/tensor_type.h"

namespace treadle {

using Start = std::function<std::vector<float>(const Shape& shape, Random random)>;

// Element i is value(i, random).
Start start_each(std::function<double(int64_t index, const Random& random)> value);
Start start_constant(double value);
Start start_uniform(double bound);
Start start_normal(double deviation);
// A matrix whose rows, or columns if those are fewer, are orthogonal and of length `gain`.
Start start_orthogonal(double gain);

}  // namespace treadle
