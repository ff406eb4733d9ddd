// Tokens that have a target are listed as rows, and taken a chunk at a time: logits, then the losses and the logits'
// gradient, then the products that use it. That gradient leaves out the losses' own, so it lies within ±2 and needs no
// search for a scale; x and dx are weighted instead.
#include <algorithm>

#include "backends/gpu/lowering/gather_rows.h"
#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/product_methods.h"

namespace treadle::gpu {
namespace {

// Each is none unless it is wanted.
struct LossOutputs {
  Ref losses;
  Ref dx;
  Ref dhead;
  Ref dbias;
  bool adds_to_dhead = false;

  bool has_gradients() const { return dx || dhead || dbias; }
};

Ref as_column(Ref numbers) { return {numbers.region, numbers.offset, numbers.size(), numbers ? 1 : 0}; }

// Each chunk reads the head twice and rewrites its gradient, so chunks are as large as memory comfortably allows.
int64_t loss_chunk_rows(const Plan& plan, Ref x, int64_t vocabulary) {
  constexpr int64_t kLeastRoom = 384 << 20;
  constexpr int64_t kMostRows = 4096;
  constexpr int64_t kTileRows = 128;
  const int64_t tokens = x.rows;
  const int64_t room = std::max(kLeastRoom, 8 * vocabulary * x.columns);  // As much as the head and its gradient.
  const int64_t fitting = std::min(room, plan.traits().largest_allocation) / (4 * round_up(vocabulary, 8));
  const int64_t most =
      std::clamp<int64_t>(fitting < kTileRows ? fitting : fitting / kTileRows * kTileRows, 1, kMostRows);
  return std::min({tokens, most, round_up(ceil_div(tokens, ceil_div(tokens, most)), kTileRows)});
}

class ChunkedLoss {
 public:
  // `inputs` are HeadLoss's, and `seeds` is the losses' gradient.
  ChunkedLoss(Plan& plan, const HeadLoss& op, std::span<const ValueId> inputs, Ref seeds, const LossOutputs& outputs)
      : plan_(plan),
        op_(op),
        x_(plan.value(inputs[0])),
        head_(inputs[1]),
        targets_(plan.value(inputs[2])),
        bias_(inputs.size() > 3 ? plan.value(inputs[3]) : Ref{}),
        seeds_(as_column(seeds)),
        outputs_(outputs),
        vocabulary_(plan.graph()[inputs[1]].type.rows()),
        skips_spare_rows_(!library_takes(plan, {x_.rows, vocabulary_, x_.columns})),
        chunk_rows_(loss_chunk_rows(plan, x_, vocabulary_)),
        row_tokens_(plan.temporary(x_.rows, 1)),
        token_rows_(plan.temporary(x_.rows, 1)),
        ranges_(plan.temporary(ceil_div(x_.rows, chunk_rows_), 2)),
        row_losses_(plan.temporary(x_.rows, 1)),
        row_dx_(plan.temporary(x_.rows, x_.columns)) {}

  void add() {
    plan_.launch("list_targets", 1,
                 {{"targets", targets_},
                  {"row_tokens", row_tokens_},
                  {"token_rows", token_rows_},
                  {"ranges", ranges_},
                  {"tokens", x_.rows},
                  {"vocabulary", vocabulary_},
                  {"chunk_rows", chunk_rows_}});
    if (rounds_operands(plan_) && stored_of(plan_, head_).form.encoding <= Encoding::kAlignedFloats) {
      head_ = rounded_b(plan_, head_, true);
    }
    for (int64_t chunk = 0; chunk < ranges_.rows; ++chunk) add_chunk(chunk);
    if (outputs_.losses) add_gathered_rows(plan_, row_losses_, token_rows_, as_column(outputs_.losses));
    if (outputs_.dx) add_gathered_rows(plan_, row_dx_, token_rows_, outputs_.dx, seeds_);
  }

 private:
  // In the order of logit_loss.kernel's constants.
  enum GradientForm : uint8_t { kNone, kFloats, kRounded };
  // Takes a rounded gradient to the top of float16's range, so that small probabilities survive.
  static constexpr float kRoundedMultiplier = 0x1p14F;

  Ref rows_of(Ref all, int64_t chunk) const {
    return all.part(chunk * chunk_rows_, std::min(chunk_rows_, all.rows - chunk * chunk_rows_));
  }

  // Zero for spare rows.
  Ref gathered(Ref by_token, int64_t chunk, Ref weights = {}) {
    const Ref tokens = rows_of(row_tokens_, chunk);
    const Ref rows = plan_.temporary(tokens.rows, by_token.columns);
    add_gathered_rows(plan_, by_token, tokens, rows, weights);
    return rows;
  }

  // A library cannot read how many rows are in use, so it multiplies them all.
  Parts used_rows(int64_t chunk, Parts::Division division) const {
    return skips_spare_rows_ ? Parts{.division = division, .starts = ranges_.part(chunk, 1)} : Parts{};
  }

  void add_chunk(int64_t chunk) {
    const Ref x = gathered(x_, chunk);
    const Ref logits = plan_.temporary(x.rows, round_up(vocabulary_, 8));
    add_product(plan_, {.a = x,
                        .b = head_,
                        .result = logits,
                        .transpose_b = true,
                        .addend = bias_,
                        .parts = used_rows(chunk, Parts::kRowRanges)});
    if (!outputs_.has_gradients()) return add_losses(chunk, logits, {}, kNone);
    if (!rounds_operands(plan_)) {
      add_losses(chunk, logits, logits, kFloats);
      return add_gradients(chunk, logits, 1);
    }
    const Rounded dlogits = rounded_temporary(plan_, x.rows, vocabulary_);
    add_losses(chunk, logits, dlogits.matrix.data, kRounded);
    add_gradients(chunk, dlogits, 1 / kRoundedMultiplier);
  }

  void add_losses(int64_t chunk, Ref logits, Ref gradient, GradientForm form) {
    plan_.launch("logit_loss", logits.rows,
                 {{"logits", logits},
                  {"row_tokens", rows_of(row_tokens_, chunk)},
                  {"targets", targets_},
                  {"losses", rows_of(row_losses_, chunk)},
                  {"gradient", gradient},
                  {"vocabulary", vocabulary_},
                  {"soft_cap", op_.soft_cap},
                  {"squared_error", op_.loss == Loss::kSquaredError},
                  {"gradient_form", static_cast<int>(form)},
                  {"gradient_multiplier", kRoundedMultiplier},
                  {"clears_spare_rows", form != kNone && !skips_spare_rows_}});
  }

  void add_gradients(int64_t chunk, const Operand& dlogits, float scale) {
    if (outputs_.dx) {
      add_product(plan_, {.a = dlogits,
                          .b = head_,
                          .result = rows_of(row_dx_, chunk),
                          .scale = scale,
                          .parts = used_rows(chunk, Parts::kRowRanges)});
    }
    if (!outputs_.dhead && !outputs_.dbias) return;
    const Ref seeds = gathered(seeds_, chunk);
    const auto add_over_rows = [&](Ref weighted, Ref result, bool adds) {
      add_product(plan_, {.a = dlogits,
                          .b = weighted,
                          .result = result,
                          .transpose_a = true,
                          .scale = scale,
                          .addend = adds || chunk > 0 ? result : Ref{},
                          .parts = used_rows(chunk, Parts::kDepthRanges)});
    };
    if (outputs_.dhead) add_over_rows(gathered(x_, chunk, seeds), outputs_.dhead, outputs_.adds_to_dhead);
    if (outputs_.dbias) add_over_rows(seeds, as_column(outputs_.dbias), false);
  }

  Plan& plan_;
  HeadLoss op_;
  Ref x_;
  Operand head_;
  Ref targets_;
  Ref bias_;
  Ref seeds_;
  LossOutputs outputs_;
  int64_t vocabulary_;
  bool skips_spare_rows_;
  int64_t chunk_rows_;
  Ref row_tokens_;
  Ref token_rows_;
  Ref ranges_;
  Ref row_losses_;
  Ref row_dx_;
};

}  // namespace

void add_launches(Plan& plan, const Node& node, const HeadLoss& op) {
  ChunkedLoss(plan, op, node.inputs, {}, {.losses = plan.value(node.outputs[0])}).add();
}

void add_launches(Plan& plan, const Node& node, const HeadLossGradient& op) {
  const auto if_needed = [&](ValueId id) { return plan.is_needed(id) ? plan.value(id) : Ref{}; };
  const LossOutputs outputs{.losses = if_needed(node.outputs.back()),
                            .dx = if_needed(node.outputs[0]),
                            .dhead = if_needed(node.outputs[1]),
                            .dbias = node.outputs.size() > 3 ? if_needed(node.outputs[2]) : Ref{},
                            .adds_to_dhead = node.accumulates};
  const std::span inputs = std::span(node.inputs).first(node.inputs.size() - 1);
  ChunkedLoss(plan, op.forward, inputs, plan.value(node.inputs.back()), outputs).add();
}

}  // namespace treadle::gpu
