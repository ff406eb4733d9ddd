// Memory on a device. The core never sees an address: only a buffer and an offset.
#pragma once

#include <cassert>
#include <memory>

#include "core/tensor_type.h"

namespace treadle {

// Each backend has its own kind.
class Buffer {
 public:
  virtual ~Buffer() = default;
};

struct Tensor {
  std::shared_ptr<Buffer> buffer;
  int64_t offset = 0;  // Bytes.
  TensorType type;

  // A part of this tensor that begins at element `first`.
  Tensor slice(int64_t first, Shape shape) const {
    Tensor part{buffer, offset + first * element_bytes(type.dtype), {type.dtype, std::move(shape)}};
    assert(first >= 0 && first + part.type.size() <= type.size());
    return part;
  }

  bool overlaps(const Tensor& other) const {
    return buffer == other.buffer && offset < other.offset + other.type.bytes() && other.offset < offset + type.bytes();
  }
};

}  // namespace treadle
