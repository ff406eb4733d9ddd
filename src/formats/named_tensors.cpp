#include "formats/named_tensors.h"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "core/error.h"

namespace treadle {

void write_elements(OutputFile& file, const NamedType& entry, const TensorSource& source) {
  constexpr int64_t kBlock = 1 << 18;
  constexpr float kF16Overflow = 65520;  // The least that rounds to infinity.
  const HostTensor tensor = source(entry.name);
  const DType dtype = entry.type.dtype;
  assert(tensor.type.shape == entry.type.shape && (tensor.type.dtype == DType::kI32) == (dtype == DType::kI32));
  if (tensor.type.dtype == dtype) {
    file.write(tensor.bytes());
  } else {
    std::vector<float> values;
    std::vector<std::byte> bytes;
    for (int64_t first = 0; first < tensor.type.size(); first += kBlock) {
      values.resize(std::min(kBlock, tensor.type.size() - first));
      bytes.resize(bytes_for(dtype, std::ssize(values)));
      tensor.read(first, values);
      const auto overflows = [](float value) { return std::isfinite(value) && std::abs(value) >= kF16Overflow; };
      require(dtype != DType::kF16 || std::ranges::none_of(values, overflows),
              "{} has values too large for f16; use bf16 or f32", entry.name);
      encode_floats(values, dtype, bytes.data());
      file.write(bytes);
    }
  }
  tensor.release();
}

}  // namespace treadle
