// Running a graph on several devices, as one program for each of its segments.
#pragma once

#include "backends/split/split_backend.h"

namespace treadle::split {

struct SplitBuffer final : Buffer {
  SplitBuffer(int number, std::shared_ptr<Buffer> own) : device(number), inner(std::move(own)) {}

  int device;
  std::shared_ptr<Buffer> inner;
};

inline int device_number(const Tensor& tensor) { return static_cast<const SplitBuffer&>(*tensor.buffer).device; }

// As its own device knows it.
inline Tensor inner_tensor(const Tensor& tensor) {
  return {static_cast<const SplitBuffer&>(*tensor.buffer).inner, tensor.offset, tensor.type};
}

// What all of one split backend's programs share. Devices are numbered as in `shares`.
struct Members {
  Backend& device(int number) const { return *shares[number].device; }
  int count() const { return static_cast<int>(shares.size()); }
  int number_for(int layer) const;

  Shares shares;
  bool tied_head;
  // For each device, the allocations that hold values from one segment to another.
  std::vector<std::vector<Tensor>> kept_memory;
  KernelProfile copies{"copy between devices"};
};

std::unique_ptr<Program> compile_program(Members& members, Graph graph);

}  // namespace treadle::split
