#include "formats/named_tensors.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <deque>
#include <future>

#include "core/error.h"

namespace treadle {
namespace {

std::vector<std::byte> encode_piece(const HostTensor& tensor, int64_t first, int64_t count, const NamedType& entry) {
  constexpr float kF16Overflow = 65520;  // The least that rounds to infinity. Quantized blocks have f16 scales.
  const DType dtype = entry.type.dtype;
  std::vector<float> values(count);
  tensor.read(first, values);
  if (dtype == DType::kF16 || is_quantized(dtype)) {
    for (const float value : values) {
      if (std::abs(value) < kF16Overflow) continue;
      require(!std::isfinite(value), "{} has values too large for {}; use bf16 or f32", entry.name, dtype);
      require(dtype == DType::kF16, "{} has the value {}, which cannot be quantized", entry.name, value);
    }
  }
  std::vector<std::byte> bytes(bytes_for(dtype, count));
  encode_floats(values, dtype, bytes.data());
  return bytes;
}

}  // namespace

void write_elements(OutputFile& file, const NamedType& entry, const TensorSource& source, int threads) {
  constexpr int64_t kPiece = 1 << 17;  // Quantizing it takes a hundred times as long as starting a thread.
  const HostTensor tensor = source(entry.name);
  const DType dtype = entry.type.dtype;
  assert(tensor.type.shape == entry.type.shape && (tensor.type.dtype == DType::kI32) == (dtype == DType::kI32));
  if (tensor.type.dtype == dtype) {
    file.write(tensor.bytes());
  } else {
    const int64_t size = tensor.type.size();
    const auto policy = threads > 1 ? std::launch::async | std::launch::deferred : std::launch::deferred;
    std::deque<std::future<std::vector<std::byte>>> pieces;
    for (int64_t first = 0; first < size || !pieces.empty(); pieces.pop_front()) {
      for (; first < size && std::ssize(pieces) < threads; first += kPiece) {
        pieces.push_back(std::async(
            policy, [&, first] { return encode_piece(tensor, first, std::min(kPiece, size - first), entry); }));
      }
      file.write(pieces.front().get());
    }
  }
  tensor.release();
}

}  // namespace treadle
