#include "backends/vulkan/recording.h"

#include <algorithm>

#include "backends/vulkan/submissions.h"
#include "core/arithmetic.h"
#include "core/stopwatch.h"

namespace treadle::vulkan {
namespace {

// Every launch's words, each starting at a multiple of 16 bytes.
struct ArgumentTable {
  explicit ArgumentTable(std::span<const gpu::Launch> launches) {
    for (const gpu::Launch& launch : launches) {
      offsets.push_back(std::span(words).size_bytes());
      words.insert(words.end(), launch.words.begin(), launch.words.end());
      words.resize(round_up(std::ssize(words), 4));
    }
  }

  std::vector<uint32_t> words;
  std::vector<size_t> offsets;
};

class CommandBuffers final : public gpu::Recording {
 public:
  CommandBuffers(std::shared_ptr<Runtime> runtime, std::vector<gpu::Launch> launches)
      : runtime_(std::move(runtime)),
        context_(runtime_->context),
        queue_(runtime_->queue),
        launches_(std::move(launches)),
        pipelines_(runtime_->pipelines.prepare(launches_)),
        submissions_(cut_into_submissions(launches_, context_.physical.kind, context_.physical.cores)),
        table_(launches_),
        arguments_(runtime_, 4 * std::ssize(table_.words)) {
    queue_.write(arguments_.piece(), 0, std::as_bytes(std::span(table_.words)));
    for (const std::vector<Part>& parts : submissions_) {
      VkCommandBuffer commands = commands_.emplace_back(queue_.begin_commands()).get();
      for (const Part& part : parts) {
        if (part.first_group == 0 && launches_[part.launch].after_barrier) add_kernel_barrier(commands);
        add_part(commands, part);
      }
      if (&parts == &submissions_.back()) queue_.add_full_barrier(commands);
      queue_.end_commands(commands);
    }
  }
  ~CommandBuffers() override { queue_.drain(); }

  void run() override {
    for (const Owned<VkCommandBuffer>& commands : commands_) queue_.submit(commands.get());
  }

  std::vector<double> run_timed() override {
    const Owned<VkQueryPool> stamps = context_.make(
        context_.vk.vkCreateQueryPool, context_.vk.vkDestroyQueryPool,
        {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 2},
        "time kernels");
    queue_.finish();
    std::vector<double> seconds(launches_.size());
    for (const std::vector<Part>& parts : submissions_) {
      for (const Part& part : parts) seconds[part.launch] += time_part(part, stamps.get());
    }
    return seconds;
  }

 private:
  void add_kernel_barrier(VkCommandBuffer commands) const {
    const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
                                  VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    context_.vk.vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                     VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &barrier, 0, nullptr, 0, nullptr);
  }

  void add_part(VkCommandBuffer commands, const Part& part) const {
    const Instance& vk = context_.vk;
    const std::vector<uint32_t>& words = launches_[part.launch].words;
    Dispatch dispatch{.words = arguments_.address + table_.offsets[part.launch]};
    std::copy_n(words.begin(), std::min(words.size(), dispatch.pushed.size()), dispatch.pushed.begin());
    vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_[part.launch]);
    const int64_t most = context_.physical.properties.limits.maxComputeWorkGroupCount[0];
    for (int64_t done = 0; done < part.groups; done += most) {
      dispatch.first_group = static_cast<int32_t>(part.first_group + done);
      vk.vkCmdPushConstants(commands, runtime_->pipelines.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(dispatch),
                            &dispatch);
      vk.vkCmdDispatch(commands, std::min(most, part.groups - done), 1, 1);
    }
  }

  // By the host's clock where the device has none.
  double time_part(const Part& part, VkQueryPool stamps) {
    const Instance& vk = context_.vk;
    const uint32_t bits = context_.physical.timestamp_bits;
    const Owned<VkCommandBuffer> owned = queue_.begin_commands();
    VkCommandBuffer commands = owned.get();
    vk.vkCmdResetQueryPool(commands, stamps, 0, 2);
    if (bits > 0) vk.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, stamps, 0);
    add_part(commands, part);
    if (bits > 0) vk.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, stamps, 1);
    queue_.add_full_barrier(commands);
    queue_.end_commands(commands);
    const Stopwatch host;
    queue_.submit(commands);
    queue_.finish();
    if (bits == 0) return host.seconds();
    std::array<uint64_t, 2> ticks{};
    context_.check(vk.vkGetQueryPoolResults(context_.device, stamps, 0, 2, sizeof(ticks), ticks.data(),
                                            sizeof(ticks[0]), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
                   "time kernels");
    const uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - bits));
    return 1e-9 * static_cast<double>(elapsed) * context_.physical.properties.limits.timestampPeriod;
  }

  std::shared_ptr<Runtime> runtime_;
  const Context& context_;
  Queue& queue_;
  std::vector<gpu::Launch> launches_;
  std::vector<VkPipeline> pipelines_;
  std::vector<std::vector<Part>> submissions_;
  ArgumentTable table_;
  DeviceMemory arguments_;
  std::vector<Owned<VkCommandBuffer>> commands_;
};

}  // namespace

std::unique_ptr<gpu::Recording> record_launches(std::shared_ptr<Runtime> runtime, std::vector<gpu::Launch> launches) {
  return std::make_unique<CommandBuffers>(std::move(runtime), std::move(launches));
}

}  // namespace treadle::vulkan
