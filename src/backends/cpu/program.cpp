#include "backends/cpu/program.h"

#include <algorithm>
#include <set>
#include <utility>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/shelf.h"
#include "core/stopwatch.h"
#include "graph/memory_plan.h"
#include "passes/fusion.h"

namespace treadle::cpu {
namespace {

constexpr int64_t kAlignment = 128;

// The memory that the steps of one phase touch.
class Footprint {
 public:
  bool overlaps(const std::vector<const Region*>& regions) const {
    return std::ranges::find_first_of(regions, regions_, [](const Region* a, const Region* b) {
             return std::less()(a->data, b->data + b->bytes) && std::less()(b->data, a->data + a->bytes);
           }) != regions.end();
  }
  void add(const std::vector<const Region*>& regions) {
    regions_.insert(regions_.end(), regions.begin(), regions.end());
  }

 private:
  std::vector<const Region*> regions_;
};

class CpuProgram final : public Program {
 public:
  CpuProgram(Device& device, Graph graph) : device_(device), graph_(std::move(graph)), plan_(device, graph_) {
    fuse(graph_);
    Shelf shelf(plan_);
    for (size_t index = 0; index < graph_.nodes().size(); ++index) {
      shelf.fetch_for(index);
      add_kernel(plan_, graph_.nodes()[index]);
      shelf.put_away_after(index);
    }
    for (const Step& step : plan_.steps()) {
      scratch_bytes_ = std::max(scratch_bytes_, round_up(step.scratch_bytes, kAlignment));
    }
    std::set<const PreparedConstant*> seen;
    for (const Region& region : plan_.regions()) {
      if (region.constant != nullptr && seen.insert(region.constant).second) constants_.push_back(region.constant);
    }
    place_temporaries();
  }

  int64_t working_bytes() const override {
    int64_t bytes = std::max<int64_t>(0, arena_bytes() - device_.arena.size());
    for (const PreparedConstant* constant : constants_) bytes += constant->data != nullptr ? 0 : constant->bytes;
    return bytes;
  }

  double operations() const override {
    double total = 0;
    for (const Step& step : plan_.steps()) total += step.operations ? step.operations() : 0;
    return total;
  }

  void run() override {
    if (device_.arena.size() < arena_bytes()) {
      device_.arena = {};  // Free the old one first.
      device_.arena = PageBuffer(arena_bytes());
    }
    if (bound_arena_ != device_.arena.data()) bind();
    if (device_.profiling) return run_profiled();
    device_.team.run(
        agenda_, [this](Agenda::Task task, int worker) { plan_.steps()[task.step].run(task.index, scratch(worker)); });
  }

 private:
  int64_t arena_bytes() const { return memory_.bytes + scratch_bytes_ * device_.team.size() + kAlignment; }
  std::byte* scratch(int worker) const { return bound_arena_ + memory_.bytes + worker * scratch_bytes_; }

  void place_temporaries() {
    std::map<const Region*, Lifetime> lifetimes;
    for (int64_t index = 0; const Step& step : plan_.steps()) {
      for (const auto* regions : {&step.writes, &step.reads}) {
        for (const Region* region : *regions) {
          lifetimes.try_emplace(region, Lifetime{region->bytes, index}).first->second.last = index;
        }
      }
      ++index;
    }
    std::vector<Lifetime> blocks;
    for (const Region& region : plan_.regions()) blocks.push_back(region.in_arena ? lifetimes[&region] : Lifetime{});
    memory_ = plan_memory(blocks, kAlignment);
  }

  // Gives every region its address, and starts a new phase wherever a step depends on one in the present phase.
  void bind() {
    constexpr int kMaxPhaseSteps = 64;  // Keeps the search for dependencies linear.
    device_.fill(constants_);
    bound_arena_ = device_.arena.data();
    for (size_t index = 0; Region& region : plan_.regions()) {
      if (region.in_arena) region.data = bound_arena_ + memory_.offsets[index];
      if (region.constant != nullptr) region.data = region.constant->data;
      ++index;
    }
    agenda_ = Agenda(device_.team.size());
    Footprint read;
    Footprint written;
    int phase_steps = kMaxPhaseSteps;
    for (int32_t index = 0; const Step& step : plan_.steps()) {
      if (++phase_steps > kMaxPhaseSteps || written.overlaps(step.reads) || written.overlaps(step.writes) ||
          read.overlaps(step.writes)) {
        agenda_.start_phase();
        read = written = {};
        phase_steps = 1;
      }
      read.add(step.reads);
      written.add(step.writes);
      agenda_.add_step(index++, step.tasks);
    }
  }

  // One step at a time, so that each can be timed.
  void run_profiled() {
    for (const Step& step : plan_.steps()) {
      const Stopwatch stopwatch;
      device_.team.run(step.tasks, [&](int64_t task, int worker) { step.run(task, scratch(worker)); });
      const double seconds = stopwatch.seconds();
      KernelProfile& total = device_.profile.try_emplace(step.kernel, KernelProfile{step.kernel}).first->second;
      ++total.calls;
      total.seconds += seconds;
      total.operations += step.operations ? step.operations() : 0;
      for (const auto* regions : {&step.writes, &step.reads}) {
        for (const Region* region : *regions) total.bytes += static_cast<double>(region->bytes);
      }
    }
  }

  Device& device_;
  Graph graph_;  // Keeps the tensors alive.
  Plan plan_;
  std::vector<PreparedConstant*> constants_;
  MemoryPlan memory_;
  int64_t scratch_bytes_ = 0;
  Agenda agenda_{0};
  std::byte* bound_arena_ = nullptr;
};

}  // namespace

std::unique_ptr<Program> compile_program(Device& device, Graph graph) {
  return std::make_unique<CpuProgram>(device, std::move(graph));
}

}  // namespace treadle::cpu
