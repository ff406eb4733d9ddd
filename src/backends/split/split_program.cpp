#include "backends/split/split_program.h"

#include <algorithm>
#include <map>
#include <utility>

#include "backends/split/placeholders.h"
#include "core/stopwatch.h"
#include "core/units.h"
#include "graph/memory_plan.h"
#include "passes/placement.h"

namespace treadle::split {
namespace {

using KeptTensors = std::map<ValueId, Tensor>;

// Where one device's kept values lie. Whole numbers have tensors of their own: they are few, and a GPU counts a run's
// operations from the batch's table only if it starts a buffer.
struct KeptLayout {
  std::vector<ValueId> integers;
  std::vector<ValueId> floats;
  MemoryPlan plan;                        // Of `floats`.
  std::vector<int64_t> allocation_bytes;  // The plan, cut at the device's largest tensor.
  int64_t cut_bytes;
};

KeptLayout lay_out_kept(const Graph& graph, const Partition& partition, int number, const Backend& device) {
  constexpr int64_t kNoLimit = int64_t{1} << 62;
  KeptLayout layout{.cut_bytes = std::min(kNoLimit, device.largest_tensor_bytes())};
  std::vector<Lifetime> lifetimes;
  for (const KeptValue& kept : partition.kept) {
    if (kept.device != number) continue;
    const TensorType& type = graph[kept.value].type;
    require(type.bytes() <= layout.cut_bytes,
            "one intermediate result takes {}, and a buffer on {} holds {}; use a smaller batch",
            format_bytes(type.bytes()), device.id(), format_bytes(layout.cut_bytes));
    if (type.dtype == DType::kI32) {
      layout.integers.push_back(kept.value);
    } else {
      layout.floats.push_back(kept.value);
      lifetimes.push_back({type.bytes(), kept.first_segment, kept.last_segment});
    }
  }
  layout.plan = plan_memory(lifetimes, kTensorAlignment, layout.cut_bytes);
  for (int64_t left = layout.plan.bytes; left > 0; left -= layout.cut_bytes) {
    layout.allocation_bytes.push_back(std::min(left, layout.cut_bytes));
  }
  return layout;
}

// A graph of `nodes` alone, over one device's own tensors.
Graph extract(const Graph& whole, std::vector<Node> nodes, const KeptTensors& kept) {
  Graph part;
  std::map<ValueId, ValueId> renamed;
  const auto add_value = [&](ValueId id) {
    const ValueInfo& info = whole[id];
    if (info.tensor) return part.tensor(inner_tensor(*info.tensor));
    if (info.constant) return part.constant(*info.constant);
    return kept.contains(id) ? part.tensor(kept.at(id)) : part.temporary(info.type);
  };
  for (Node& node : nodes) {
    for (std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      for (ValueId& id : *ids) {
        if (!renamed.contains(id)) renamed[id] = add_value(id).id;
        id = renamed[id];
      }
    }
  }
  part.nodes() = std::move(nodes);
  return part;
}

// A GPU's memory is taken as soon as it is allocated, so the kept values get theirs only when the program first runs.
class SplitProgram final : public Program {
 public:
  SplitProgram(Members& members, Graph graph)
      : members_(members),
        graph_(std::move(graph)),
        partition_(partition_graph(graph_, {std::bind_front(&Members::number_for, &members), device_number})) {
    for (int number = 0; number < members.count(); ++number) {
      layouts_.push_back(lay_out_kept(graph_, partition_, number, members.device(number)));
      working_bytes_[&members.device(number)] = segments_bytes(number) + missing_kept_bytes(number);
    }
  }

  int64_t working_bytes() const override {
    int64_t total = 0;
    for (const auto& [device, bytes] : working_bytes_) total += bytes;
    return total;
  }
  int64_t working_bytes_on(const Backend& device) const override { return working_bytes_.at(&device); }

  double operations() const override {
    double total = 0;
    for (const Stage& stage : stages_) total += stage.program->operations();
    return total;
  }

  void run() override {
    if (stages_.empty()) compile_stages();
    for (const Stage& stage : stages_) {
      for (const Transfer& transfer : stage.transfers) carry(transfer, *stage.device);
      stage.program->run();
    }
  }

 private:
  struct Transfer {
    Backend* source;
    Tensor from;
    Tensor to;
  };

  struct Stage {
    Backend* device;
    std::unique_ptr<Program> program;
    std::vector<Transfer> transfers;
  };

  // A device's segments share its arena and its constants, just as if they were one program.
  int64_t segments_bytes(int number) const {
    Backend& device = members_.device(number);
    Placeholders placeholders(device.allocate(f32({1})));
    KeptTensors kept;
    for (const KeptValue& each : partition_.kept) {
      if (each.device == number) kept[each.value] = placeholders.take(graph_[each.value].type);
    }
    std::vector<Node> nodes;
    for (const Segment& segment : partition_.segments) {
      if (segment.device == number) nodes.insert(nodes.end(), segment.nodes.begin(), segment.nodes.end());
    }
    return nodes.empty() ? 0 : device.compile(extract(graph_, std::move(nodes), kept))->working_bytes();
  }

  bool lacks_allocation(int number, size_t index) const {
    const std::vector<Tensor>& memory = members_.kept_memory[number];
    return index >= memory.size() || memory[index].type.bytes() < layouts_[number].allocation_bytes[index];
  }

  int64_t missing_kept_bytes(int number) const {
    const KeptLayout& layout = layouts_[number];
    int64_t bytes = 0;
    for (const ValueId value : layout.integers) bytes += graph_[value].type.bytes();
    for (size_t index = 0; index < layout.allocation_bytes.size(); ++index) {
      if (lacks_allocation(number, index)) bytes += layout.allocation_bytes[index];
    }
    return bytes;
  }

  // An allocation that is too small is replaced, and lives on with the programs that use it.
  void allocate_kept(int number, KeptTensors& kept) {
    Backend& device = members_.device(number);
    const KeptLayout& layout = layouts_[number];
    std::vector<Tensor>& memory = members_.kept_memory[number];
    for (size_t index = 0; index < layout.allocation_bytes.size(); ++index) {
      if (!lacks_allocation(number, index)) continue;
      Tensor larger = device.allocate(f32({ceil_div(layout.allocation_bytes[index], sizeof(float))}));
      (index < memory.size() ? memory[index] : memory.emplace_back()) = std::move(larger);
    }
    for (const ValueId value : layout.integers) kept[value] = device.allocate(graph_[value].type);
    for (size_t index = 0; const ValueId value : layout.floats) {
      const int64_t offset = layout.plan.offsets[index++];
      kept[value] = {memory[offset / layout.cut_bytes].buffer, offset % layout.cut_bytes, graph_[value].type};
    }
  }

  void compile_stages() {
    KeptTensors kept;
    for (int number = 0; number < members_.count(); ++number) allocate_kept(number, kept);
    std::map<ValueId, int> kept_on;
    for (const KeptValue& each : partition_.kept) kept_on[each.value] = each.device;

    std::vector<Stage> stages;
    for (const Segment& segment : partition_.segments) {
      Backend& device = members_.device(segment.device);
      Stage& stage = stages.emplace_back(Stage{&device, device.compile(extract(graph_, segment.nodes, kept))});
      for (const Copy& copy : segment.copies) {
        const std::optional<Tensor>& tensor = graph_[copy.from].tensor;
        stage.transfers.push_back({&members_.device(tensor ? device_number(*tensor) : kept_on.at(copy.from)),
                                   tensor ? inner_tensor(*tensor) : kept.at(copy.from), kept.at(copy.to)});
        staging_.resize(std::max<size_t>(staging_.size(), graph_[copy.from].type.bytes()));
      }
    }
    stages_ = std::move(stages);
  }

  // Through the host, which any two devices can reach.
  void carry(const Transfer& transfer, Backend& destination) {
    const Stopwatch stopwatch;
    const std::span bytes = std::span(staging_).first(transfer.from.type.bytes());
    transfer.source->read_bytes(transfer.from, bytes);
    destination.write_bytes(transfer.to, bytes);
    ++members_.copies.calls;
    members_.copies.bytes += static_cast<double>(bytes.size());
    members_.copies.seconds += stopwatch.seconds();
  }

  Members& members_;
  Graph graph_;  // Only the values; `partition_` has the nodes.
  Partition partition_;
  std::vector<KeptLayout> layouts_;  // For each device.
  std::map<const Backend*, int64_t> working_bytes_;
  std::vector<Stage> stages_;  // One for each segment, from the first run on.
  std::vector<std::byte> staging_;
};

}  // namespace

int Members::number_for(int layer) const {
  if (layer == kBeforeLayers && !tied_head) return 0;
  for (int number = 0; layer >= 0 && number < count(); ++number) {
    layer -= shares[number].layers;
    if (layer < 0) return number;
  }
  return count() - 1;
}

std::unique_ptr<Program> compile_program(Members& members, Graph graph) {
  return std::make_unique<SplitProgram>(members, std::move(graph));
}

}  // namespace treadle::split
