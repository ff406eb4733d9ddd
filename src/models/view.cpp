#include "models/view.h"

#include <cassert>
#include <utility>

namespace treadle {
namespace {

// The length of a run, and the number of leading axes that count runs.
std::pair<int64_t, size_t> run_and_outer_axes(const View& view) {
  int64_t run = 1;
  size_t axes = view.shape.size();
  while (axes > 0 && (view.shape[axes - 1] == 1 || view.strides[axes - 1] == run)) run *= view.shape[--axes];
  return {run, axes};
}

}  // namespace

View View::whole(const Shape& shape) {
  View view{0, shape, Shape(shape.size(), 1)};
  for (size_t axis = shape.size(); axis > 1; --axis) view.strides[axis - 2] = view.strides[axis - 1] * shape[axis - 1];
  return view;
}

View View::slice(size_t axis, int64_t begin, int64_t count) const {
  assert(begin + count <= shape.at(axis));
  View view = *this;
  view.first += begin * strides[axis];
  view.shape[axis] = count;
  return view;
}

View View::split(size_t axis, int64_t outer) const {
  assert(shape.at(axis) % outer == 0);
  View view = *this;
  view.shape[axis] /= outer;
  view.strides.insert(view.strides.begin() + axis, strides[axis] * view.shape[axis]);
  view.shape.insert(view.shape.begin() + axis, outer);
  return view;
}

View View::transpose(size_t axis) const {
  View view = *this;
  std::swap(view.shape[axis], view.shape.at(axis + 1));
  std::swap(view.strides[axis], view.strides[axis + 1]);
  return view;
}

bool View::keeps_blocks(int64_t block) const {
  const auto [run, axes] = run_and_outer_axes(*this);
  for (size_t axis = 0; axis < axes; ++axis) {
    if (shape[axis] > 1 && strides[axis] % block != 0) return false;
  }
  return first % block == 0 && run % block == 0;
}

bool View::is_contiguous() const { return run_and_outer_axes(*this).second == 0; }

void View::for_each_run(const std::function<void(int64_t, int64_t)>& visit) const {
  const auto [run, axes] = run_and_outer_axes(*this);
  Shape index(axes);
  for (int64_t left = size(), at = first; left > 0; left -= run) {
    visit(at, run);
    for (size_t axis = axes; axis-- > 0;) {
      at += strides[axis];
      if (++index[axis] < shape[axis]) break;
      at -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
}

}  // namespace treadle
