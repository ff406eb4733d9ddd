#include "backends/gpu/program.h"

#include <algorithm>
#include <set>
#include <utility>

#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/storage.h"
#include "graph/memory_plan.h"
#include "passes/fusion.h"

namespace treadle::gpu {
namespace {

constexpr int64_t kArenaAlignment = 256;

Address address_of(const Ref& buffer) { return buffer.region->address + buffer.offset; }

// Whether one of two launches writes what the other touches.
bool depends(const Step& later, const Step& earlier) {
  return std::ranges::find_first_of(later.bindings, earlier.bindings, [](const auto& a, const auto& b) {
           return (a.written || b.written) && address_of(a.buffer) < address_of(b.buffer) + b.buffer.bytes() &&
                  address_of(b.buffer) < address_of(a.buffer) + a.buffer.bytes();
         }) != later.bindings.end();
}

double operations_of(const Work& work) {
  if (!work.count) return work.operations;
  const Region& table = *work.sequences.region;
  if (table.memory == nullptr || table.address != table.memory->address) return work.operations;
  std::vector<Sequence> sequences;
  const std::vector<int32_t>& fields = table.memory->written_integers;
  for (size_t at = 0; at + 4 <= fields.size() && fields[at + 1] > 0; at += 4) {
    sequences.push_back({fields[at], fields[at + 1], fields[at + 2], fields[at + 3]});
  }
  return work.count(sequences);
}

Graph fused(Graph graph) {
  fuse(graph);
  return graph;
}

class GpuProgram final : public Program {
 public:
  GpuProgram(Device& device, Graph graph) : device_(device), graph_(fused(std::move(graph))), plan_(device, graph_) {
    plan_.set_storage(choose_storage(plan_));
    for (const Node& node : graph_.nodes()) lower(plan_, node);
    place_regions();
  }

  int64_t working_bytes() const override {
    int64_t bytes = std::max<int64_t>(0, memory_.bytes - device_.arena_bytes());
    for (const StoredConstant* constant : constants_) bytes += constant->memory ? 0 : constant->bytes;
    return bytes;
  }

  double operations() const override {
    double total = 0;
    for (const Step& step : plan_.steps()) total += operations_of(step.work);
    return total;
  }

  void run() override {
    device_.reserve_arena(memory_.bytes);
    if (!recording_ || arena_version_ != device_.arena_version()) record();
    if (device_.profiling()) return add_to_profile(recording_->run_timed());
    recording_->run();
  }

 private:
  // Only what a launch names takes memory.
  void place_regions() {
    std::map<const Region*, Lifetime> lifetimes;
    std::set<const StoredConstant*> seen;
    for (int64_t index = 0; const Step& step : plan_.steps()) {
      for (const Step::Binding& binding : step.bindings) {
        const Region* region = binding.buffer.region;
        lifetimes.try_emplace(region, Lifetime{region->bytes, index}).first->second.last = index;
        if (region->constant != nullptr && seen.insert(region->constant).second) constants_.push_back(region->constant);
      }
      ++index;
    }
    std::vector<Lifetime> blocks;
    for (Region& region : plan_.regions()) {
      if (!region.in_arena() || !lifetimes.contains(&region)) continue;
      temporaries_.push_back(&region);
      blocks.push_back(lifetimes[&region]);
    }
    memory_ = plan_memory(blocks, kArenaAlignment, device_.driver().traits().largest_allocation);
  }

  void give_addresses() {
    for (StoredConstant* constant : constants_) device_.upload(*constant);
    for (Region& region : plan_.regions()) {
      if (region.constant != nullptr && region.constant->memory) region.address = region.constant->memory->address;
    }
    for (size_t i = 0; i < temporaries_.size(); ++i) {
      temporaries_[i]->address = device_.arena_address(memory_.offsets[i]);
    }
  }

  void record() {
    constexpr size_t kMostBetweenBarriers = 64;  // Keeps the search for dependencies linear.
    recording_.reset();
    give_addresses();
    const std::span steps = plan_.steps();
    std::vector<Launch> launches;
    for (size_t index = 0, barrier = 0; index < steps.size(); ++index) {
      Launch& launch = launches.emplace_back(steps[index].launch);
      for (const Step::Binding& binding : steps[index].bindings) {
        launch.words[binding.word] = static_cast<uint32_t>(address_of(binding.buffer));
        launch.words[binding.word + 1] = static_cast<uint32_t>(address_of(binding.buffer) >> 32);
      }
      launch.after_barrier = index - barrier == kMostBetweenBarriers ||
                             std::ranges::any_of(steps.subspan(barrier, index - barrier),
                                                 [&](const Step& earlier) { return depends(steps[index], earlier); });
      if (launch.after_barrier) barrier = index;
    }
    recording_ = device_.driver().record(std::move(launches));
    arena_version_ = device_.arena_version();
  }

  void add_to_profile(const std::vector<double>& seconds) {
    for (size_t index = 0; const Step& step : plan_.steps()) {
      KernelProfile& total = device_.profile().try_emplace(step.label, KernelProfile{step.label}).first->second;
      ++total.calls;
      total.seconds += seconds[index++];
      total.operations += operations_of(step.work);
      total.bytes += step.launch.bytes;
    }
  }

  Device& device_;
  Graph graph_;  // Keeps the tensors alive.
  Plan plan_;
  std::vector<StoredConstant*> constants_;
  std::vector<Region*> temporaries_;  // In the order of `memory_`.
  MemoryPlan memory_;
  std::unique_ptr<Recording> recording_;
  int64_t arena_version_ = 0;
};

}  // namespace

std::unique_ptr<Program> compile_program(Device& device, Graph graph) {
  return std::make_unique<GpuProgram>(device, std::move(graph));
}

}  // namespace treadle::gpu
