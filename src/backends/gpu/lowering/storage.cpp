#include "backends/gpu/lowering/storage.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "backends/gpu/lowering/attention_call.h"
#include "backends/gpu/lowering/few_rows.h"
#include "backends/gpu/lowering/product_operand.h"
#include "backends/gpu/lowering/teams.h"
#include "ops/operations.h"

namespace treadle::gpu {
namespace {

// What a node's kernels make of a narrow input or output.
enum class Stance : uint8_t {
  kRefuses,
  kAccepts,
  kRounds,  // It would round this input, or it makes this output from rounded operands.
};

struct Stances {
  std::vector<Stance> inputs;  // Any after these are refused.
  std::vector<Stance> outputs;
};

Stances formula_stances(const Graph& graph, const Node& node, const Pointwise& op) {
  const auto suits = [](int64_t group) { return group == 1 || (group % 4 == 0 && group <= 4 * kStreamingThreads); };
  const bool has_whole_quads =
      std::ranges::all_of(op.expression.instructions(),
                          [&](const Instruction& term) {
                            return term.opcode != Opcode::kGroupSum || (term.group > 1 && suits(term.group));
                          }) &&
      std::ranges::all_of(node.outputs, [&](ValueId id) { return suits(op.repeats(graph[id].type)); });
  const auto stances = std::views::transform([&](ValueId id) {
    return has_whole_quads && graph[id].type.shape == op.shape ? Stance::kAccepts : Stance::kRefuses;
  });
  return {std::ranges::to<std::vector>(node.inputs | stances), std::ranges::to<std::vector>(node.outputs | stances)};
}

bool attention_takes_narrow(const Graph& graph, const Node& node, const Attention& op) {
  const int64_t key_dim = graph[node.inputs[0]].type.columns() / op.heads;
  const int64_t value_dim = graph[node.inputs[2]].type.columns() / op.kv_heads;
  return key_dim % 16 == 0 && value_dim % 16 == 0 && mma_key_width(key_dim, value_dim) > 0;
}

Stances stances_of(const Graph& graph, const Node& node) {
  using enum Stance;
  if (const auto* op = node.op.as<MatMul>()) {
    const bool has_rounded_kernel = !op->transpose_a || !graph[node.inputs[1]].constant;
    // Outside the layers it makes logits, where every absolute error counts however large they are.
    if (has_rounded_kernel) return {{kRounds, kRounds, kAccepts}, {node.layer == kNoLayer ? kRefuses : kRounds}};
  }
  if (const auto* op = node.op.as<Pointwise>()) return formula_stances(graph, node, *op);
  if (node.op.as<RmsNorm>() != nullptr) return {{}, {kAccepts}};
  if (node.op.as<RmsNormGradient>() != nullptr) return {{kRefuses, kRefuses, kAccepts}};
  if (const auto* op = node.op.as<Rope>(); op != nullptr && op->head_dim % 4 == 0) {
    // A tensor may be unaligned.
    const bool is_wide = std::ranges::all_of(std::array{node.inputs[0], node.inputs[1], node.outputs[0]},
                                             [&](ValueId id) { return graph[id].is_temporary(); });
    if (is_wide && graph[node.inputs[1]].type.columns() % 8 == 0) return {{kAccepts}, {kAccepts}};
  }
  if (const auto* op = node.op.as<Attention>(); op != nullptr && node.inputs.size() == 4) {
    if (attention_takes_narrow(graph, node, *op)) return {{kRounds, kRounds, kRounds}, {kRounds}};
  }
  if (const auto* op = node.op.as<AttentionGradient>();
      op != nullptr && attention_takes_narrow(graph, node, op->forward)) {
    return {{kRounds, kRounds, kRounds, kRefuses, kAccepts, kRefuses, kRounds}, {kRounds, kRounds, kRounds}};
  }
  return {};
}

struct Votes {
  Stance maker = Stance::kRefuses;
  Stance least_willing_reader = Stance::kRounds;
  bool maker_can_copy = false;
  bool is_multiplied = false;

  bool allow_narrow() const {
    return std::min(maker, least_willing_reader) > Stance::kRefuses &&
           std::max(maker, least_willing_reader) == Stance::kRounds;
  }
};

std::vector<Votes> collect_votes(const Graph& graph) {
  std::vector<Votes> votes(graph.value_count());
  const auto at = [](const std::vector<Stance>& stances, int64_t i) {
    return i < std::ssize(stances) ? stances[i] : Stance::kRefuses;
  };
  for (const Node& node : graph.nodes()) {
    const Stances stances = stances_of(graph, node);
    for (const auto [i, id] : std::views::enumerate(node.inputs)) {
      votes[id].least_willing_reader = std::min(votes[id].least_willing_reader, at(stances.inputs, i));
      votes[id].is_multiplied |= node.op.as<MatMul>() != nullptr && at(stances.inputs, i) == Stance::kRounds;
    }
    for (const auto [i, id] : std::views::enumerate(node.outputs)) {
      const TensorType& type = graph[id].type;
      if (!graph[id].is_temporary() || type.rows() <= kFewRows || type.columns() % 8 != 0) continue;
      votes[id].maker = at(stances.outputs, i);
      votes[id].maker_can_copy = node.op.as<Pointwise>() != nullptr
                                     ? votes[id].maker == Stance::kAccepts
                                     : node.op.as<RmsNormGradient>() != nullptr && i == 0;
    }
  }
  return votes;
}

// A product's addend and result are alike, so a sum that starts or ends in float32 is float32 throughout.
void widen_mixed_sums(const Graph& graph, std::vector<Storage>& storage) {
  for (bool changed = true; std::exchange(changed, false);) {
    const auto settle = [&](const Node& node) {
      if (node.op.as<MatMul>() == nullptr || node.inputs.size() < 3) return;
      Storage& addend = storage[node.inputs[2]];
      Storage& result = storage[node.outputs[0]];
      if ((addend == Storage::kNarrow) == (result == Storage::kNarrow)) return;
      (addend == Storage::kNarrow ? addend : result) = Storage::kFloats;
      changed = true;
    };
    std::ranges::for_each(graph.nodes(), settle);
    std::ranges::for_each(graph.nodes() | std::views::reverse, settle);
  }
}

}  // namespace

std::vector<Storage> choose_storage(const Plan& plan) {
  // Float16 would need a scale that is known only once the whole value is.
  if (plan.precision() != Precision::kBF16 || !rounds_operands(plan)) return {};
  std::vector<Storage> storage;
  for (const Votes& votes : collect_votes(plan.graph())) {
    const bool wants_copy = votes.maker_can_copy && votes.is_multiplied;
    storage.push_back(votes.allow_narrow() ? Storage::kNarrow : wants_copy ? Storage::kBoth : Storage::kFloats);
  }
  widen_mixed_sums(plan.graph(), storage);
  return storage;
}

}  // namespace treadle::gpu
