// A chunk's own work runs for all chunks at once (scan_prepare), and leaves a recurrence that is only matrix products
// (scan_recurrence). The backward pass runs both again in reverse, and then takes the keys' gradients for all chunks at
// once (scan_gradient). Short sequences with a state go a token at a time instead (scan_steps).
#include <algorithm>

#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {
namespace {

class ScanLaunches {
 public:
  // What a recurrence reads and writes, as scan_prepared.inc names them. It skips any result that is missing.
  struct Pass {
    Ref inputs;
    Ref feedbacks;
    Ref outputs;
    Ref states;
    bool has_slots = false;
    bool reverse = false;
  };

  ScanLaunches(Plan& plan, const Node& node, const Scan& op)
      : plan_(plan),
        node_(node),
        op_(op),
        tokens_(input(Scan::kV).rows),
        key_dim_(input(Scan::kK).columns / op.heads),
        value_dim_(input(Scan::kV).columns / op.heads),
        key_blocks_(ceil_div(key_dim_, kKeyBlock)) {}

  Ref input(Scan::Input which) const {
    return plan_.value(node_.inputs[which == Scan::kB && !op_.has_b ? Scan::kK : which]);
  }
  Ref start() const { return op_.has_start ? plan_.value(node_.inputs[op_.operand_count()]) : Ref{}; }
  Ref new_values() const { return plan_.temporary(tokens_, op_.heads * value_dim_); }
  Ref new_checkpoints() const {
    return plan_.temporary(ceil_div(tokens_, kScanChunk), op_.heads * key_dim_ * value_dim_);
  }

  void add_with_state(Ref out, Ref state) const {
    // A batch with no more tokens than slots is most likely decoding, which should not pay for two idle launches.
    const bool only_steps = tokens_ <= std::max(state.rows, 2 * kScanChunk);
    const int64_t side_by_side = std::min(state.rows, input(Scan::kSequences).rows);
    plan_.launch("scan_steps", side_by_side * slices(),
                 with_operands({{"v", input(Scan::kV)},
                                {"o", out},
                                {"states", state},
                                {"first_state", start()},
                                {"has_first_state", op_.has_start},
                                {"longest", only_steps ? tokens_ : kLongestStepped},
                                {"side_by_side", side_by_side}}),
                 only_steps ? work(forward_products()) : Work{});
    if (!only_steps) add_pass({.inputs = input(Scan::kV), .outputs = out, .states = state, .has_slots = true});
  }

  // Returns what scan_prepare left.
  Ref add_pass(Pass pass) const {
    const int64_t shortest = pass.has_slots ? kLongestStepped + 1 : 1;
    const Ref prepared =
        plan_.temporary(tokens_, op_.heads * (kPreparedParts * key_blocks_ * kKeyBlock + 2 * kScanChunk));
    plan_.launch("scan_prepare", windows(),
                 with_operands({{"prepared", prepared},
                                {"padded", pass.outputs ? pass.outputs : pass.feedbacks},
                                {"reverse", pass.reverse},
                                {"shortest", shortest}}));

    if (!pass.states && key_blocks_ > 1 && fixed_head_dim() == 0)
      pass.states = new_checkpoints();  // Too large for registers.
    // The table has room for far more sequences than a batch usually holds, so groups take several in turn.
    const int64_t side_by_side =
        std::min({input(Scan::kSequences).rows, ceil_div(tokens_, kScanChunk),
                  pass.has_slots ? pass.states.rows : ceil_div(kGroupsPerCore * plan_.traits().cores, slices())});
    plan_.launch(fastest("scan_recurrence"), side_by_side * slices(),
                 with_shape({{"prepared", prepared},
                             {"inputs", pass.inputs},
                             {"feedbacks", pass.feedbacks},
                             {"outputs", pass.outputs},
                             {"states", pass.states},
                             {"first_state", start()},
                             {"has_first_state", op_.has_start && !pass.reverse},
                             {"has_slots", pass.has_slots},
                             {"keeps_checkpoints", pass.states && !pass.has_slots},
                             {"keeps_feedbacks", bool(pass.feedbacks)},
                             {"reverse", pass.reverse},
                             {"shortest", shortest},
                             {"side_by_side", side_by_side}}),
                 work(forward_products()));
    return prepared;
  }

  // `feedbacks` are the forward pass's.
  void add_gradients(Ref checkpoints, Ref feedbacks, Ref dout) const {
    const auto gradient = [&](Scan::Input which) { return plan_.value(node_.outputs[which - Scan::kV]); };
    const Ref dv = gradient(Scan::kV);
    const Pass back{.inputs = dout,
                    .feedbacks = op_.has_b ? new_values() : dv,
                    .outputs = op_.has_b ? dv : Ref{},
                    .states = new_checkpoints(),
                    .reverse = true};
    const Ref prepared = add_pass(back);
    if (op_.has_start) {
      plan_.launch("scan_start_gradient", ceil_div(start().size(), 128),
                   with_shape({{"prepared", prepared},
                               {"inputs", dout},
                               {"feedbacks", back.feedbacks},
                               {"states", back.states},
                               {"result", plan_.value(node_.outputs.back())},
                               {"reverse", true},
                               {"shortest", 1}}));
    }
    const std::vector values = op_.has_b ? std::vector{input(Scan::kV), feedbacks, dout, back.feedbacks}
                                         : std::vector{feedbacks, Ref{}, dout, back.feedbacks};
    plan_.launch(fastest("scan_gradient"), windows() * key_blocks_,
                 with_operands({{"checkpoints", checkpoints},
                                {"dcheckpoints", back.states},
                                {"first_state", start()},
                                {"has_first_state", op_.has_start},
                                {"values", values},
                                {"dq", gradient(Scan::kQ)},
                                {"dk", gradient(Scan::kK)},
                                {"dg", gradient(Scan::kG)},
                                {"da", gradient(Scan::kA)},
                                {"db", op_.has_b ? gradient(Scan::kB) : Ref{}}}),
                 work(forward_products()));
  }

 private:
  // These three are the kernels'.
  static constexpr int64_t kKeyBlock = 64;
  static constexpr int64_t kSlice = 32;
  static constexpr int64_t kPreparedParts = 5;
  static_assert(kScanChunk == 16);

  static constexpr int64_t kLongestStepped = kScanChunk - 1;
  static constexpr int64_t kGroupsPerCore = 32;

  // Zero unless the kernels are compiled for it. Only a tensor can be unaligned.
  int64_t fixed_head_dim() const {
    const auto aligned = [&](ValueId id) { return !plan_.graph()[id].tensor || plan_.value(id).starts_aligned(16); };
    const bool is_common = key_dim_ == value_dim_ && (key_dim_ == 64 || key_dim_ == 128);
    return is_common && std::ranges::all_of(node_.inputs, aligned) && std::ranges::all_of(node_.outputs, aligned)
               ? key_dim_
               : 0;
  }

  int64_t windows() const { return ceil_div(tokens_, kScanChunk) * op_.heads; }
  int64_t slices() const { return ceil_div(value_dim_, kSlice) * op_.heads; }
  int forward_products() const { return op_.has_b ? 4 : 3; }

  std::string fastest(const std::string& kernel) const {
    return plan_.has_kernel(kernel + "_mma") ? kernel + "_mma" : kernel;
  }

  // `products` counts those of the state's size for each token.
  Work work(int products) const {
    const double each = 2.0 * products * static_cast<double>(op_.heads * key_dim_ * value_dim_);
    return {each * static_cast<double>(tokens_), input(Scan::kSequences), [each](std::span<const Sequence> sequences) {
              return sequences.empty() ? 0 : each * static_cast<double>(sequences.back().end());
            }};
  }

  std::vector<Argument> with_shape(std::vector<Argument> arguments) const {
    arguments.insert(arguments.end(), {{"sequences", input(Scan::kSequences)},
                                       {"sequence_capacity", input(Scan::kSequences).rows},
                                       {"tokens", tokens_},
                                       {"heads", op_.heads},
                                       {"any_key_dim", key_dim_},
                                       {"any_value_dim", value_dim_},
                                       {"has_b", op_.has_b},
                                       {"kHeadDim", fixed_head_dim()}});
    return arguments;
  }

  std::vector<Argument> with_operands(std::vector<Argument> arguments) const {
    arguments.insert(arguments.end(), {{"q", input(Scan::kQ)},
                                       {"k", input(Scan::kK)},
                                       {"g", input(Scan::kG)},
                                       {"a", input(Scan::kA)},
                                       {"b", input(Scan::kB)}});
    return with_shape(std::move(arguments));
  }

  Plan& plan_;
  const Node& node_;
  Scan op_;
  int64_t tokens_;
  int64_t key_dim_;
  int64_t value_dim_;
  int64_t key_blocks_;
};

// The forward pass keeps its feedback beside the checkpoints, which saves the backward pass from reading them twice.
constexpr std::string_view kScanFeedbacks = "scan feedbacks";

}  // namespace

void add_launches(Plan& plan, const Node& node, const Scan& op) {
  const ScanLaunches launches(plan, node, op);
  const Ref out = plan.value(node.outputs[0]);
  const ValueId second = node.outputs[1];
  if (node.inputs.size() > op.input_count()) return launches.add_with_state(out, plan.value(second));
  ScanLaunches::Pass pass{.inputs = launches.input(Scan::kV), .outputs = out};
  if (plan.is_needed(second)) {
    pass.states = plan.value(second);
    pass.feedbacks = plan.derived(second, std::string(kScanFeedbacks), [&] { return launches.new_values(); });
  }
  launches.add_pass(pass);
}

void add_launches(Plan& plan, const Node& node, const ScanGradient& op) {
  const ScanLaunches launches(plan, node, op.forward);
  const ValueId checkpoints = node.inputs[op.forward.input_count()];
  const Ref feedbacks = plan.derived(checkpoints, std::string(kScanFeedbacks), [&] {
    // The forward pass was another program's.
    const Ref found = launches.new_values();
    launches.add_pass({.inputs = launches.input(Scan::kV), .feedbacks = found, .outputs = launches.new_values()});
    return found;
  });
  launches.add_gradients(plan.value(checkpoints), feedbacks, plan.value(node.inputs.back()));
}

}  // namespace treadle::gpu
