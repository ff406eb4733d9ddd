// The device's one queue: submissions, waiting, and copies that are ordered with them.
#pragma once

#include <array>

#include "backends/vulkan/allocator.h"

namespace treadle::vulkan {

class Queue {
 public:
  Queue(const Context& context, const Allocator& allocator);
  ~Queue() { drain(); }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  // Ready for commands. It may be submitted again while it runs, and must not be freed until it has finished.
  Owned<VkCommandBuffer> begin_commands() const;
  void end_commands(VkCommandBuffer commands) const;
  // Makes all earlier kernels and copies visible to later ones and to the host. Each run ends with it.
  void add_full_barrier(VkCommandBuffer commands) const;

  // After the copies so far.
  void submit(VkCommandBuffer commands);
  void finish();
  // finish() for destructors: a lost device runs nothing more, and the next call that can throw reports it.
  void drain() noexcept;

  // The piece must not be in use.
  void clear(Piece piece);
  void write(Piece piece, int64_t offset, std::span<const std::byte> bytes);
  void read(Piece piece, int64_t offset, std::span<std::byte> bytes);

 private:
  // Copies that are submitted together, with their part of `staging_`. The host fills one while the device runs others.
  struct Batch {
    Owned<VkCommandBuffer> commands;
    int64_t used = 0;
    uint64_t submission = 0;
  };
  struct Staged {
    VkCommandBuffer commands;
    int64_t offset;  // In `staging_`.
  };
  static constexpr int64_t kBatchBytes = 4 << 20;

  Staged stage(int64_t bytes);
  void submit_copies();
  void submit_alone(VkCommandBuffer commands);
  void wait_for(uint64_t submission);
  void check_running(VkResult result);
  bool is_idle() const { return !batch_is_open_ && finished_ == submitted_; }

  const Context& context_;
  bool reads_directly_;
  VkQueue queue_ = nullptr;
  Owned<VkSemaphore> progress_;  // Counts the submissions that have finished.
  Owned<VkCommandPool> pool_;
  std::array<Batch, 4> batches_;
  Block staging_;
  size_t batch_ = 0;
  bool batch_is_open_ = false;
  uint64_t submitted_ = 0;
  uint64_t finished_ = 0;
  VkResult failure_ = VK_SUCCESS;  // After one, what memory holds is unknown, so every later call fails too.
};

}  // namespace treadle::vulkan
