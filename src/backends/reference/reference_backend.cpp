#include "backends/reference/reference_backend.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "core/machine.h"
#include "core/page_buffer.h"
#include "graph/memory_plan.h"
#include "ops/paged_cache.h"

namespace treadle {
namespace {

using Array = std::vector<double>;

struct ReferenceBuffer final : Buffer {
  explicit ReferenceBuffer(int64_t bytes) : pages(bytes) {}
  PageBuffer pages;
};

template <class T>
T* address(const Tensor& tensor) {
  return reinterpret_cast<T*>(static_cast<ReferenceBuffer&>(*tensor.buffer).pages.data() + tensor.offset);
}

Array load(const ValueInfo& value) {
  const int64_t size = value.type.size();
  if (value.tensor && value.type.dtype == DType::kI32) {
    return {address<int32_t>(*value.tensor), address<int32_t>(*value.tensor) + size};
  }
  const HostTensor stored =
      value.tensor ? HostTensor{value.type, address<std::byte>(*value.tensor)} : value.constant.value();
  const std::vector<float> floats = stored.to_floats();
  return {floats.begin(), floats.end()};
}

// Only a cache is narrower than float32.
void save(const Array& values, const Tensor& tensor) {
  std::ranges::copy(round_for_cache({values.begin(), values.end()}, tensor.type.dtype), address<std::byte>(tensor));
}

// Returns the temporary `wanted`, if there is one.
Array interpret(const Graph& graph, ValueId wanted) {
  std::vector<Array> arrays(graph.value_count());
  std::vector<int> uses = graph.use_counts();
  const auto view = [&](ValueId id, Array& array) {
    return Matrix<double>{array.data(), graph[id].type.rows(), graph[id].type.columns()};
  };
  for (const Node& node : graph.nodes()) {
    for (const ValueId id : node.inputs) {
      if (!graph[id].is_temporary()) arrays[id] = load(graph[id]);
    }
    std::vector<Matrix<const double>> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) inputs.push_back(view(id, arrays[id]));
    std::vector<Array> results;
    std::vector<Matrix<double>> outputs;
    outputs.reserve(node.outputs.size());
    for (const ValueId id : node.outputs) outputs.push_back(view(id, results.emplace_back(graph[id].type.size())));

    node.op.reference(inputs, outputs);

    for (const ValueId id : node.inputs) {
      if (!graph[id].is_temporary() || (--uses[id] == 0 && id != wanted)) arrays[id] = Array();
    }
    for (int i = 0; i < std::ssize(results); ++i) {
      const ValueInfo& output = graph[node.outputs[i]];
      if (node.accumulates && i == node.op.accumulated_output()) {
        std::ranges::transform(results[i], load(output), results[i].begin(), std::plus());
      }
      if (output.tensor) {
        save(results[i], *output.tensor);
      } else {
        arrays[node.outputs[i]] = std::move(results[i]);
      }
    }
  }
  return wanted < 0 ? Array() : std::move(arrays[wanted]);
}

class ReferenceProgram final : public Program {
 public:
  explicit ReferenceProgram(Graph graph) : graph_(std::move(graph)) {}

  void run() override { interpret(graph_, -1); }
  double operations() const override { return 0; }

  int64_t working_bytes() const override {
    std::vector<Lifetime> arrays(graph_.value_count());
    const auto bytes = [&](ValueId id) { return graph_[id].type.size() * int64_t{sizeof(double)}; };
    for (int64_t step = 0; const Node& node : graph_.nodes()) {
      for (const auto* ids : {&node.outputs, &node.inputs}) {
        for (const ValueId id : *ids) {
          if (!graph_[id].is_temporary()) {
            arrays.push_back({bytes(id), step, step});
          } else {
            arrays[id] = {bytes(id), ids == &node.outputs ? step : arrays[id].first, step};
          }
        }
      }
      ++step;
    }
    return plan_memory(arrays, 1).bytes;
  }

 private:
  Graph graph_;
};

class ReferenceBackend final : public Backend {
 public:
  std::string id() const override { return "reference"; }
  std::string description() const override { return "plain float64 definitions, for checking other devices"; }
  Precision precision() const override { return Precision::kF32; }
  int64_t available_bytes() const override { return available_memory(); }

  Tensor allocate(const TensorType& type) override {
    return {std::make_shared<ReferenceBuffer>(type.bytes()), 0, type};
  }

  void write_bytes(const Tensor& tensor, std::span<const std::byte> bytes) override {
    assert(std::ssize(bytes) <= tensor.type.bytes());
    std::ranges::copy(bytes, address<std::byte>(tensor));
  }

  void read_bytes(const Tensor& tensor, std::span<std::byte> bytes) override {
    assert(std::ssize(bytes) <= tensor.type.bytes());
    std::copy_n(address<std::byte>(tensor), bytes.size(), bytes.data());
  }

  std::unique_ptr<Program> compile(Graph graph) override {
    return std::make_unique<ReferenceProgram>(std::move(graph));
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

std::vector<double> evaluate_exactly(Value value) { return interpret(*value.graph, value.id); }

}  // namespace treadle
