// Elements of a row-major tensor in another order.
#pragma once

#include <functional>

#include "core/tensor_type.h"

namespace treadle {

// Element (i, j, ...) of the view is element `first + i * strides[0] + j * strides[1] + ...` of the tensor.
struct View {
  int64_t first = 0;
  Shape shape;
  Shape strides;

  static View whole(const Shape& shape);

  int64_t size() const { return f32(shape).size(); }
  View slice(size_t axis, int64_t begin, int64_t count) const;
  // Makes two axes of one, the first of size `outer`.
  View split(size_t axis, int64_t outer) const;
  // Exchanges `axis` and the next.
  View transpose(size_t axis) const;

  // Whether every run starts and ends at a multiple of `block`.
  bool keeps_blocks(int64_t block) const;
  // Whether it is one run.
  bool is_contiguous() const;
  // Visits, in the view's order, the runs of elements that are neighbours in the tensor too.
  void for_each_run(const std::function<void(int64_t first, int64_t count)>& visit) const;
};

}  // namespace treadle
