#include "ops/paged_cache.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace treadle {

std::vector<std::byte> round_for_cache(std::vector<float> values, DType dtype) {
  constexpr float kLargestHalf = 65504;
  if (dtype == DType::kF16) {
    for (float& value : values) value = std::clamp(value, -kLargestHalf, kLargestHalf);
  }
  std::vector<std::byte> bytes(bytes_for(dtype, std::ssize(values)));
  encode_floats(values, dtype, bytes.data());
  return bytes;
}

Types CacheWrite::infer(const Types& inputs) {
  require_matrix(kName, "x", inputs[1]);
  require_type(kName, "the cache", inputs[0], f32({round_up(inputs[0].rows(), kPageTokens), inputs[1].columns()}));
  require(inputs[0].dtype == DType::kF32 || inputs[0].dtype == DType::kF16, "{}: a cache cannot be {}", kName,
          inputs[0].dtype);
  require_type(kName, "sequences", inputs[2], sequence_table_type(inputs[2].rows()));
  require_type(kName, "the page table", inputs[3], i32({inputs[3].rows(), inputs[3].columns()}));
  return {inputs[0]};
}

void CacheWrite::reference(Inputs inputs, Outputs outputs) {
  const Matrix<const double> x = inputs[1];
  std::copy_n(inputs[0].data, inputs[0].size(), outputs[0].data);
  for (const Sequence& sequence : read_sequences(inputs[2])) {
    for (int64_t i = 0; i < sequence.length; ++i) {
      const int64_t row = cache_row(inputs[3], sequence, sequence.position + i);
      std::copy_n(x.row(sequence.start + i), x.columns, outputs[0].row(row));
    }
  }
}

}  // namespace treadle
