// From floats to quantized blocks.
#pragma once

#include <span>

#include "core/tensor_type.h"

namespace treadle {

// Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q4_K, Q5_K, Q6_K and TQ2_0.
bool can_quantize(DType dtype);

// `values` are whole blocks, and within f16's range. Each block depends on its own values alone.
void quantize(std::span<const float> values, DType dtype, std::byte* out);

}  // namespace treadle
