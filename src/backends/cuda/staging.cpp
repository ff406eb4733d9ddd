#include "backends/cuda/staging.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"

namespace treadle::cuda {
namespace {

// Copying this much takes far longer than starting a copy.
constexpr size_t kHalfBytes = 4 << 20;
constexpr size_t kPieceAlignment = 256;
constexpr std::string_view kWriting = "write to its memory";

}  // namespace

Staging::Staging(const Context& context) : context_(context), emptied_{context.create_event(), context.create_event()} {
  void* pinned = nullptr;
  context.check(api().allocate_pinned(&pinned, 2 * kHalfBytes, 0), "pin memory on the host");
  memory_ = context.own(pinned, [&context](void* memory) {
    context.finish_quietly();
    api().free_pinned(memory);
  });
}

void Staging::write(CUdeviceptr address, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    if (used_ == kHalfBytes) change_halves();
    const size_t count = std::min(bytes.size(), kHalfBytes - used_);
    std::byte* piece = static_cast<std::byte*>(memory_.get()) + half_ * kHalfBytes + used_;
    std::memcpy(piece, bytes.data(), count);
    context_.check(api().copy_to_device(address, piece, count, context_.stream()), kWriting);
    used_ += round_up(count, kPieceAlignment);
    address += count;
    bytes = bytes.subspan(count);
  }
}

void Staging::change_halves() {
  context_.check(api().record_event(emptied_[half_].get(), context_.stream()), kWriting);
  half_ = 1 - half_;
  used_ = 0;
  context_.check(api().wait_for_event(emptied_[half_].get()), kWriting);  // At once, if it was never recorded.
}

}  // namespace treadle::cuda
