// Tensors without memory. A program over them can be compiled, to learn what it would take, but never run.
#pragma once

#include <utility>

#include "core/arithmetic.h"
#include "graph/tensor.h"

namespace treadle {

inline constexpr int64_t kTensorAlignment = 256;  // What the widest loads of any device want.

class Placeholders {
 public:
  // They pretend to lie end to end in the buffer of `anchor`, a real tensor of any size.
  explicit Placeholders(Tensor anchor) : buffer_(std::move(anchor.buffer)) {}

  Tensor take(const TensorType& type) {
    return {buffer_, std::exchange(bytes_, bytes_ + round_up(type.bytes(), kTensorAlignment)), type};
  }
  int64_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<Buffer> buffer_;
  int64_t bytes_ = 0;
};

}  // namespace treadle
