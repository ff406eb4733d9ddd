#include "backends/vulkan/queue.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"

namespace treadle::vulkan {
namespace {

Owned<VkSemaphore> make_timeline(const Context& context) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  return context.make(context.vk.vkCreateSemaphore, context.vk.vkDestroySemaphore,
                      {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type}, "make a semaphore");
}

VkBufferCopy copy_region(int64_t from, int64_t to, int64_t bytes) {
  return {static_cast<VkDeviceSize>(from), static_cast<VkDeviceSize>(to), static_cast<VkDeviceSize>(bytes)};
}

}  // namespace

Queue::Queue(const Context& context, const Allocator& allocator)
    : context_(context),
      reads_directly_(allocator.reads_quickly()),
      progress_(make_timeline(context)),
      pool_(context.make(
          context.vk.vkCreateCommandPool, context.vk.vkDestroyCommandPool,
          {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = context.physical.queue_family},
          "make a command pool")),
      staging_(allocator.make_staging(kBatchBytes * std::ssize(batches_))) {
  context.vk.vkGetDeviceQueue(context.device, context.physical.queue_family, 0, &queue_);
}

Owned<VkCommandBuffer> Queue::begin_commands() const {
  const VkCommandBufferAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_.get(), .commandBufferCount = 1};
  VkCommandBuffer handle = nullptr;
  context_.check(context_.vk.vkAllocateCommandBuffers(context_.device, &info, &handle), "record commands");
  Owned<VkCommandBuffer> commands(handle, [this](VkCommandBuffer owned) {
    context_.vk.vkFreeCommandBuffers(context_.device, pool_.get(), 1, &owned);
  });
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                       .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT};
  context_.check(context_.vk.vkBeginCommandBuffer(handle, &begin), "record commands");
  return commands;
}

void Queue::end_commands(VkCommandBuffer commands) const {
  context_.check(context_.vk.vkEndCommandBuffer(commands), "record commands");
}

void Queue::add_full_barrier(VkCommandBuffer commands) const {
  constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_HOST_READ_BIT;
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, kWrites | kReads};
  context_.vk.vkCmdPipelineBarrier(commands, kStages, kStages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, nullptr,
                                   0, nullptr);
}

void Queue::check_running(VkResult result) {
  if (failure_ == VK_SUCCESS) failure_ = result;
  context_.check(failure_, "run");
}

void Queue::submit_alone(VkCommandBuffer commands) {
  check_running(VK_SUCCESS);
  const uint64_t number = submitted_ + 1;
  VkSemaphore progress = progress_.get();
  const VkTimelineSemaphoreSubmitInfo value{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                            .signalSemaphoreValueCount = 1,
                                            .pSignalSemaphoreValues = &number};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &value,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &progress};
  check_running(context_.vk.vkQueueSubmit(queue_, 1, &info, nullptr));
  submitted_ = number;
}

void Queue::submit_copies() {
  if (!batch_is_open_) return;
  batch_is_open_ = false;
  Batch& batch = batches_[batch_];
  check_running(context_.vk.vkEndCommandBuffer(batch.commands.get()));
  submit_alone(batch.commands.get());
  batch.submission = submitted_;
  batch_ = (batch_ + 1) % batches_.size();
}

void Queue::submit(VkCommandBuffer commands) {
  submit_copies();
  submit_alone(commands);
}

void Queue::wait_for(uint64_t submission) {
  VkResult result = VK_SUCCESS;
  if (submission > finished_) {
    VkSemaphore progress = progress_.get();
    const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                   .semaphoreCount = 1,
                                   .pSemaphores = &progress,
                                   .pValues = &submission};
    result = context_.vk.vkWaitSemaphores(context_.device, &info, UINT64_MAX);
    finished_ = submission;
  }
  check_running(result);
}

void Queue::finish() {
  submit_copies();
  wait_for(submitted_);
}

void Queue::drain() noexcept {
  // What was submitted before a failure may still be running, so the wait comes even after one.
  for (const bool copies : {true, false}) {
    try {
      copies ? submit_copies() : wait_for(submitted_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `failure_` keeps it.
    }
  }
}

Queue::Staged Queue::stage(int64_t bytes) {
  if (batch_is_open_ && batches_[batch_].used + bytes > kBatchBytes) submit_copies();
  Batch& batch = batches_[batch_];
  if (!batch_is_open_) {
    wait_for(batch.submission);
    batch = {begin_commands()};
    batch_is_open_ = true;
  }
  const int64_t offset = static_cast<int64_t>(batch_) * kBatchBytes + batch.used;
  batch.used += round_up(bytes, 256);
  return {batch.commands.get(), offset};
}

void Queue::clear(Piece piece) {
  if (piece.block->mapped != nullptr) {
    std::memset(piece.block->mapped + piece.offset, 0, piece.bytes);
    return;
  }
  VkCommandBuffer commands = stage(0).commands;
  context_.vk.vkCmdFillBuffer(commands, piece.block->buffer.get(), piece.offset, piece.bytes, 0);
  add_full_barrier(commands);
}

void Queue::write(Piece piece, int64_t offset, std::span<const std::byte> bytes) {
  offset += piece.offset;
  // A small write goes through the queue rather than wait for it.
  if (piece.block->mapped != nullptr && (is_idle() || std::ssize(bytes) > kBatchBytes)) {
    finish();
    std::ranges::copy(bytes, piece.block->mapped + offset);
    return;
  }
  for (int64_t done = 0; done < std::ssize(bytes); done += kBatchBytes) {
    const int64_t count = std::min(kBatchBytes, std::ssize(bytes) - done);
    const Staged staged = stage(count);
    std::memcpy(staging_.mapped + staged.offset, bytes.data() + done, count);
    const VkBufferCopy region = copy_region(staged.offset, offset + done, count);
    context_.vk.vkCmdCopyBuffer(staged.commands, staging_.buffer.get(), piece.block->buffer.get(), 1, &region);
    add_full_barrier(staged.commands);
  }
}

void Queue::read(Piece piece, int64_t offset, std::span<std::byte> bytes) {
  offset += piece.offset;
  if (piece.block->mapped != nullptr && reads_directly_) {
    finish();
    std::copy_n(piece.block->mapped + offset, bytes.size(), bytes.data());
    return;
  }
  for (int64_t done = 0; done < std::ssize(bytes); done += kBatchBytes) {
    const int64_t count = std::min(kBatchBytes, std::ssize(bytes) - done);
    const Staged staged = stage(count);
    const VkBufferCopy region = copy_region(offset + done, staged.offset, count);
    context_.vk.vkCmdCopyBuffer(staged.commands, piece.block->buffer.get(), staging_.buffer.get(), 1, &region);
    add_full_barrier(staged.commands);
    finish();
    std::memcpy(bytes.data() + done, staging_.mapped + staged.offset, count);
  }
}

}  // namespace treadle::vulkan
