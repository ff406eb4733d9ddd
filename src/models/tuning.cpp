#include "models/tuning.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

#include "models/outline.h"
#include "ops/columns.h"
#include "ops/embedding.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/scan.h"

namespace treadle {
namespace {

class TunedArchitecture final : public Architecture {
 public:
  TunedArchitecture(std::shared_ptr<const Architecture> base, Tuning tuning, int64_t head_padding)
      : base_(std::move(base)), outline_(*base_), tuning_(std::move(tuning)), head_padding_(head_padding) {}

  Prediction forward(const Scope& scope, const Batch& batch) const override {
    Graph& graph = scope.graph();
    std::map<ValueId, std::string> names;
    Bindings noting = scope.bindings();
    noting.parameter = [&](const Parameter& parameter) {
      const Value value = scope.bindings().parameter(parameter);
      names[value.id] = parameter.name;
      return value;
    };
    Prediction prediction = base_->forward({graph, noting}, batch);
    const Value embedding_changes = tuning_.rows.empty() ? Value{} : changes_to(scope, outline_.embedding);

    const std::map<int, ValueId> results = layer_results(graph);
    for (Node& node : std::exchange(graph.nodes(), {})) {
      graph.set_layer(node.layer);
      Value gain;
      if (node.op.as<MatMul>() != nullptr && tuning_.low_ranks.contains(names[node.inputs[1]])) {
        node.inputs.push_back(low_rank_product(scope, names[node.inputs[1]], {&graph, node.inputs[0]}).id);
      } else if (const auto* form = node.op.as<Scan>(); form != nullptr && tuning_.has_starts) {
        const Value start = zeros(scope, start_state(node.layer), outline_.scan_states.at(node.layer));
        node.inputs.insert(node.inputs.begin() + std::ptrdiff_t(form->operand_count()), start.id);
        node.op = Scan{form->heads, form->has_b, true};
      } else if (embedding_changes && node.op.as<Embedding>() != nullptr &&
                 names[node.inputs[0]] == outline_.embedding) {
        const Value marks = scope.parameter(kRowMarks, {vocab_size(), std::ssize(tuning_.rows)}, Role::kEmbedding);
        gain = matmul(embedding(marks, {&graph, node.inputs[1]}), embedding_changes);
      } else if (tuning_.steered_layers.contains(node.layer) && node.outputs[0] == results.at(node.layer)) {
        gain = zeros(scope, direction(node.layer), {outline_.width});
      }
      gain ? add_with_gain(graph, std::move(node), gain) : graph.nodes().push_back(std::move(node));
    }
    graph.set_layer(kNoLayer);
    if (embedding_changes) {
      widen_head(scope, outline_.tied_head ? embedding_changes : changes_to(scope, outline_.head), prediction);
    }
    return prediction;
  }

  int64_t vocab_size() const override { return base_->vocab_size(); }
  int64_t context_length() const override { return base_->context_length(); }
  Json config() const override { return base_->config(); }
  std::string summary() const override { return base_->summary(); }

 private:
  static Value zeros(const Scope& scope, std::string_view name, Shape shape) {
    return scope.parameter(name, std::move(shape), Role::kBias);
  }

  Value changes_to(const Scope& scope, std::string_view weight) const {
    return zeros(scope, row_changes(weight), {std::ssize(tuning_.rows), outline_.width_of(weight)});
  }

  // The factors start as PEFT's do.
  Value low_rank_product(const Scope& scope, const std::string& weight, Value x) const {
    const auto [rank, scale] = tuning_.low_ranks.at(weight);
    const LinearLayer& layer = outline_.linear_layers.at(weight);
    const Start start = start_uniform(1 / std::sqrt(static_cast<double>(layer.in)));
    const Value narrow = linear(x, scope.parameter(low_rank_a(weight), {rank, layer.in}, Role::kThinMatrix, {start}));
    return matmul(narrow, zeros(scope, low_rank_b(weight), {layer.out, rank}), {.transpose_b = true, .scale = scale});
  }

  // Those who read the node's result then read the sum.
  static void add_with_gain(Graph& graph, Node node, Value gain) {
    const Value plain = graph.temporary(TensorType(graph[node.outputs[0]].type));
    const ValueId result = std::exchange(node.outputs[0], plain.id);
    graph.nodes().push_back(std::move(node));
    pointwise(Opcode::kAdd, plain, gain);
    graph.nodes().back().outputs[0] = result;
  }

  void widen_head(const Scope& scope, Value changes, Prediction& prediction) const {
    const int64_t width = outline_.width;
    const MoveColumns side_by_side{{width + head_padding_},
                                   {{{0, 0}, {0, 0}, width}, {{1, 0}, {0, width}, changes.rows()}}};
    prediction.hidden = trace(side_by_side, {prediction.hidden, linear(prediction.hidden, changes)})[0];
    prediction.head = scope.parameter(kWidenedHead, {vocab_size(), width + head_padding_}, Role::kHead);
  }

  std::shared_ptr<const Architecture> base_;
  Outline outline_;
  Tuning tuning_;
  int64_t head_padding_;
};

}  // namespace

std::string describe(const Tuning& tuning) {
  std::vector<std::string> parts;
  if (!tuning.low_ranks.empty()) {
    const int64_t rank = std::ranges::max(tuning.low_ranks | std::views::values, {}, &Tuning::LowRank::rank).rank;
    parts.push_back(fmt::format("LoRA of rank {} on {} weights", rank, tuning.low_ranks.size()));
  }
  if (!tuning.rows.empty()) parts.push_back(fmt::format("the rows of {} tokens", tuning.rows.size()));
  if (tuning.has_starts) parts.emplace_back("the first state");
  if (!tuning.steered_layers.empty())
    parts.push_back(fmt::format("directions at {} layers", tuning.steered_layers.size()));
  return fmt::format("{}", fmt::join(parts, " and "));
}

std::string low_rank_a(std::string_view weight) { return fmt::format("{}.lora_a", weight); }
std::string low_rank_b(std::string_view weight) { return fmt::format("{}.lora_b", weight); }
std::string row_changes(std::string_view weight) { return fmt::format("{}.row_changes", weight); }
std::string start_state(int layer) { return fmt::format("start_state.{}", layer); }
std::string direction(int layer) { return fmt::format("direction.{}", layer); }

std::shared_ptr<const Architecture> tuned_architecture(std::shared_ptr<const Architecture> base, Tuning tuning,
                                                       int64_t head_padding) {
  return std::make_shared<TunedArchitecture>(std::move(base), std::move(tuning), head_padding);
}

// A layer ends by adding to the residual stream.
std::map<int, ValueId> layer_results(const Graph& graph) {
  std::map<int, ValueId> results;
  for (const Node& node : graph.nodes()) {
    if (node.layer >= 0) results[node.layer] = node.outputs[0];
  }
  return results;
}

}  // namespace treadle
