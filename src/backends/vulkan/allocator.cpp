#include "backends/vulkan/allocator.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "core/arithmetic.h"
#include "core/machine.h"
#include "core/units.h"

namespace treadle::vulkan {
namespace {

constexpr int64_t kPieceAlignment = 256;
// A piece of more than a quarter of this has a block to itself, so 4,096 blocks hold at least 128 GiB.
constexpr int64_t kSharedBlockBytes = 128 << 20;

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kMappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

// Of the ordinary types among `allowed` that have the flags `needed`, the first with the highest `rank`.
template <class Rank>
uint32_t best_type(const Context& context, uint32_t allowed, VkMemoryPropertyFlags needed, Rank rank) {
  const VkPhysicalDeviceMemoryProperties& memory = context.physical.memory;
  const auto rank_of = [&](uint32_t type) {
    return rank(memory.memoryTypes[type].propertyFlags, memory.memoryHeaps[memory.memoryTypes[type].heapIndex].size);
  };
  std::optional<uint32_t> best;
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
    const VkMemoryPropertyFlags flags = memory.memoryTypes[type].propertyFlags;
    if ((allowed >> type & 1) == 0 || (flags & needed) != needed || (flags & ~(kLocal | kMappable | kCached)) != 0)
      continue;
    if (!best || rank_of(type) > rank_of(*best)) best = type;
  }
  require(best.has_value(), "{} has no memory for buffers", context.id);
  return *best;
}

std::optional<Piece> take_from(Block& block, int64_t bytes) {
  const auto gap = std::ranges::find_if(block.gaps, [&](const auto& each) { return each.second >= bytes; });
  if (gap == block.gaps.end()) return std::nullopt;
  const auto [offset, room] = *gap;
  block.gaps.erase(gap);
  if (room > bytes) block.gaps[offset + bytes] = room - bytes;
  ++block.pieces;
  return Piece{&block, offset, bytes};
}

}  // namespace

Allocator::Allocator(const Context& context) : context_(context) {
  VkMemoryRequirements needs;
  context.vk.vkGetBufferMemoryRequirements(context.device, make_buffer(kPieceAlignment).get(), &needs);
  // A discrete card's memory may be mappable too, but the host reaches it slowly, across the bus.
  const bool shares_memory = context.physical.kind != gpu::Adapter::kDiscrete;
  type_ = best_type(context, needs.memoryTypeBits, kLocal, [&](VkMemoryPropertyFlags flags, VkDeviceSize heap) {
    return std::tuple(heap, ((flags & kMappable) == kMappable) == shares_memory, flags & kCached);
  });
  unified_ = shares_memory && (flags_of(type_) & kMappable) == kMappable;
  staging_type_ = best_type(context, needs.memoryTypeBits, kMappable, [](VkMemoryPropertyFlags flags, VkDeviceSize) {
    return std::tuple(flags & kCached, (flags & kLocal) == 0);
  });
}

Owned<VkBuffer> Allocator::make_buffer(int64_t bytes) const {
  return context_.make(context_.vk.vkCreateBuffer, context_.vk.vkDestroyBuffer,
                       {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                        .size = static_cast<VkDeviceSize>(bytes),
                        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT},
                       "make a buffer");
}

Block Allocator::make_block(int64_t bytes, uint32_t type, bool mapped) const {
  const Instance& vk = context_.vk;
  Block block{.buffer = make_buffer(bytes), .bytes = bytes};
  VkMemoryRequirements needs;
  vk.vkGetBufferMemoryRequirements(context_.device, block.buffer.get(), &needs);
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, type};
  VkDeviceMemory memory = nullptr;
  const VkResult result = vk.vkAllocateMemory(context_.device, &info, nullptr, &memory);
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY) return {};
  context_.check(result, "allocate memory");
  block.memory = context_.own(memory, vk.vkFreeMemory);
  context_.check(vk.vkBindBufferMemory(context_.device, block.buffer.get(), memory, 0), "bind memory");
  const VkBufferDeviceAddressInfo which{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                        .buffer = block.buffer.get()};
  block.address = vk.vkGetBufferDeviceAddress(context_.device, &which);
  if (mapped) {
    void* start = nullptr;
    context_.check(vk.vkMapMemory(context_.device, memory, 0, VK_WHOLE_SIZE, 0, &start), "map memory");
    block.mapped = static_cast<std::byte*>(start);
  }
  return block;
}

Block Allocator::make_staging(int64_t bytes) const {
  Block block = make_block(bytes, staging_type_, true);
  require(block.memory != nullptr, "the host has too little memory for copies to {}", context_.id);
  return block;
}

Piece Allocator::allocate(int64_t bytes) {
  require(bytes <= largest_piece(), "a tensor takes {}, and a buffer on {} holds {}", format_bytes(bytes), context_.id,
          format_bytes(largest_piece()));
  bytes = round_up(std::max<int64_t>(bytes, 1), kPieceAlignment);
  for (Block& block : blocks_) {
    if (const std::optional<Piece> piece = take_from(block, bytes)) return *piece;
  }
  // Some drivers would go beyond the budget, by moving memory to the host at a great cost in speed.
  const int64_t room = room_for_blocks();
  const int64_t shared = std::min(kSharedBlockBytes, largest_piece());
  for (const int64_t usable : {bytes <= shared / 4 ? shared : bytes, bytes}) {
    if (usable > room) continue;
    Block block = make_block(usable + kPieceAlignment, type_, unified_);
    if (!block.memory) continue;
    block.gaps[static_cast<int64_t>(-block.address % kPieceAlignment)] = usable;
    return *take_from(blocks_.emplace_back(std::move(block)), bytes);
  }
  fail(
      "{} has too little memory: {} more is needed, and {} is free; use a smaller batch or context, or fewer "
      "--gpu-layers",
      context_.id, format_bytes(bytes), format_bytes(available_bytes()));
}

void Allocator::free(Piece piece) {
  Block& block = *piece.block;
  if (--block.pieces == 0) {
    blocks_.remove_if([&](const Block& each) { return &each == &block; });
    return;
  }
  auto gap = block.gaps.emplace(piece.offset, piece.bytes).first;
  const auto join_next = [&](auto first) {
    const auto next = std::next(first);
    if (next == block.gaps.end() || first->first + first->second != next->first) return;
    first->second += next->second;
    block.gaps.erase(next);
  };
  join_next(gap);
  if (gap != block.gaps.begin()) join_next(std::prev(gap));
}

// A block has room to align its start, and a driver may round its size up.
int64_t Allocator::largest_piece() const {
  constexpr int64_t kMargin = 64 << 10;
  return (context_.physical.largest_buffer / kMargin - 1) * kMargin;
}

int64_t Allocator::room_for_blocks() const {
  const PhysicalDevice& physical = context_.physical;
  const uint32_t heap = physical.memory.memoryTypes[type_].heapIndex;
  auto room = static_cast<int64_t>(physical.memory.memoryHeaps[heap].size);
  for (const Block& block : blocks_) room -= block.bytes;
  if (physical.kind == gpu::Adapter::kSoftware) return std::min(room, available_memory());
  if (!physical.extensions.contains(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)) return room;
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, &budget};
  context_.vk.vkGetPhysicalDeviceMemoryProperties2(physical.handle, &properties);
  return std::min(room, static_cast<int64_t>(budget.heapBudget[heap] - budget.heapUsage[heap]));
}

int64_t Allocator::available_bytes() const {
  int64_t bytes = std::max<int64_t>(0, room_for_blocks());
  for (const Block& block : blocks_) {
    for (const auto& [offset, gap] : block.gaps) bytes += gap;
  }
  return bytes;
}

}  // namespace treadle::vulkan
