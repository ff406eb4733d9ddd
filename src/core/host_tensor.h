// Read-only tensors in host memory, usually a part of a mapped file.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "core/tensor_type.h"

namespace treadle {

// Keeps some bytes alive.
class HostMemory {
 public:
  virtual ~HostMemory() = default;
  // Comes before any reading, on any thread.
  virtual void prepare() const {}
  // Says that `part` will not be read for a long time. No thread may be reading meanwhile.
  virtual void release(std::span<const std::byte> /*part*/) const {}
};

struct HostTensor {
  TensorType type;
  const std::byte* data = nullptr;  // Little-endian, with no promise of alignment. Read it through bytes() or read().
  std::shared_ptr<const HostMemory> memory;

  static HostTensor from_floats(Shape shape, std::vector<float> values);
  static HostTensor from_ints(Shape shape, std::vector<int32_t> values);

  std::span<const std::byte> bytes() const;
  // Converts `out.size()` elements, from element `first` on.
  void read(int64_t first, std::span<float> out) const;
  std::vector<float> to_floats() const;
  void release() const { memory->release({data, static_cast<size_t>(type.bytes())}); }
};

// Rounds to the nearest value of `dtype`, ties to even, or else quantizes (see quantize.h). `out` has room for
// `values.size()` elements.
void encode_floats(std::span<const float> values, DType dtype, std::byte* out);

}  // namespace treadle
