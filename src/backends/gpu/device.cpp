#include "backends/gpu/device.h"

#include <algorithm>
#include <utility>

namespace treadle::gpu {

StoredConstant& Device::constant(const HostTensor& source, std::string form, int64_t bytes, Encoder encode) {
  return constants_
      .try_emplace({source.data, source.type.shape, source.type.dtype, std::move(form)},
                   StoredConstant{source, bytes, std::move(encode)})
      .first->second;
}

void Device::upload(StoredConstant& constant) {
  if (constant.memory) return;
  std::shared_ptr<Memory> memory = driver_->allocate(constant.bytes);
  int64_t offset = 0;
  constant.encode(constant.source, [&](std::span<const std::byte> piece) {
    assert(offset + std::ssize(piece) <= constant.bytes);
    driver_->write(*memory, offset, piece);
    offset += std::ssize(piece);
  });
  constant.source.release();
  constant.memory = std::move(memory);
}

void Device::reserve_arena(int64_t bytes) {
  if (bytes <= arena_bytes_) return;
  arena_.clear();  // Free the old one first.
  arena_bytes_ = 0;
  ++arena_version_;
  const int64_t segment = driver_->traits().largest_allocation;
  for (int64_t left = bytes; left > 0; left -= segment) arena_.push_back(driver_->allocate(std::min(left, segment)));
  arena_bytes_ = bytes;
}

Address Device::arena_address(int64_t offset) const {
  const int64_t segment = driver_->traits().largest_allocation;
  return arena_[offset / segment]->address + offset % segment;
}

}  // namespace treadle::gpu
