#include "core/deferred_tensor.h"

#include <sys/mman.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "core/page_buffer.h"

namespace treadle {
namespace {

class DeferredMemory final : public HostMemory {
 public:
  DeferredMemory(int64_t bytes, std::function<void(std::byte*)> fill) : pages_(bytes), fill_(std::move(fill)) {}

  const std::byte* data() const { return pages_.data(); }

  void prepare() const override {
    if (filled_) return;
    const std::scoped_lock lock(mutex_);
    if (!filled_) fill_(pages_.data());
    filled_ = true;
  }

  // A reader that takes it in parts is done when it releases the last.
  void release(std::span<const std::byte> part) const override {
    if (part.data() + part.size() != data() + pages_.size()) return;
    filled_ = false;
    ::madvise(pages_.data(), pages_.size(), MADV_DONTNEED);
  }

 private:
  PageBuffer pages_;
  std::function<void(std::byte*)> fill_;
  mutable std::mutex mutex_;
  mutable std::atomic<bool> filled_ = false;
};

}  // namespace

HostTensor deferred_tensor(TensorType type, std::function<void(std::byte*)> fill) {
  const auto memory = std::make_shared<DeferredMemory>(type.bytes(), std::move(fill));
  return {std::move(type), memory->data(), memory};
}

}  // namespace treadle
