#include <numeric>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/sequences.h"

namespace treadle::cpu {
namespace {

// A token's scores cost about as much as moving this many floats for each expert, and as many for the token itself.
constexpr int64_t kScoreCost = 16;

int64_t routed_tokens(Ref<int32_t> table) {
  const std::span<const Sequence> sequences = sequences_in(table);
  return sequences.empty() ? 0 : sequences.back().end();
}

void score_experts(const Simd& simd, Routing routing, const float* logits, float* scores, int64_t experts) {
  if (routing == Routing::kBiasedSigmoid) return simd.apply(Opcode::kSigmoid, logits, logits, scores, experts);
  std::copy_n(logits, experts, scores);
  simd.scale(scores, 1 / simd.exponentiate(scores, experts, -INFINITY).sum, scores, experts);
}

// Fills `best` with the highest-ranked experts in order. They are distinct even if ranks are NaN.
template <class Rank>
void choose_best(int64_t experts, std::span<int32_t> best, Rank rank) {
  const int64_t count = std::ssize(best);
  for (int32_t expert = 0; expert < experts; ++expert) {
    const float own = rank(expert);
    int64_t place = std::min<int64_t>(expert, count);
    for (; place > 0 && own > rank(best[place - 1]); --place) {
      if (place < count) best[place] = best[place - 1];
    }
    if (place < count) best[place] = expert;
  }
}

// A counting sort of the choices, on one thread: it moves a few numbers for each row, and the experts a few thousand.
void add_sort_by_expert(Plan& plan, const Node& node, Ref<int32_t> choices, Ref<float> choice_weights) {
  const Ref<int32_t> table = plan.value<int32_t>(node.inputs[1]);
  const Ref<float> weights = plan.value(node.outputs[0]);
  const Ref<int32_t> starts = plan.value<int32_t>(node.outputs[1]);
  const Ref<int32_t> tokens = plan.value<int32_t>(node.outputs[2]);
  const Ref<int32_t> rows = plan.value<int32_t>(node.outputs[3]);
  const Ref<float> load = plan.value(node.outputs[4]);
  plan.add({.kernel = kernel_name("sort by expert", choices.rows, choices.columns),
            .reads = {table.region, choices.region, choice_weights.region},
            .writes = {weights.region, starts.region, tokens.region, rows.region, load.region},
            .run = [=](int64_t /*task*/, std::byte* /*scratch*/) {
              const int64_t used = routed_tokens(table) * choices.columns;
              const std::span next(starts.data() + 1, load.size());  // Ends up at each expert's end.
              std::fill_n(starts.data(), starts.size(), 0);
              for (const int32_t expert : std::span(choices.data(), used)) ++next[expert];
              std::ranges::transform(next, load.data(), [](int32_t count) { return static_cast<float>(count); });
              std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
              for (int64_t choice = 0; choice < used; ++choice) {
                const int32_t row = rows.data()[choice] = next[choices.data()[choice]]++;
                tokens.data()[row] = static_cast<int32_t>(choice / choices.columns);
                weights.data()[row] = choice_weights.data()[choice];
              }
              std::fill(rows.data() + used, rows.data() + rows.size(), -1);
              std::fill(tokens.data() + used, tokens.data() + tokens.size(), -1);
              std::fill(weights.data() + used, weights.data() + weights.size(), 0.0F);
            }});
}

}  // namespace

void add_steps(Plan& plan, const Node& node, const RouterLogits& /*op*/) {
  const Ref<float> x = plan.value(node.inputs[0]);
  const Ref<float> weight = plan.value(node.inputs[1]);
  const Ref<float> logits = plan.value(node.outputs[0]);
  Step step{.kernel = kernel_name(RouterLogits::kName, logits.rows, logits.columns),
            .reads = {x.region, weight.region},
            .writes = {logits.region},
            .operations = [=] { return 2 * static_cast<double>(logits.size()) * static_cast<double>(x.columns); }};
  // With few tokens or few experts, packing one operand would cost more than the product.
  if (std::min(logits.rows, logits.columns) <= kMaxLanes) {
    const int64_t task_experts = std::min(weight.rows, rows_per_task(x.columns));
    const int64_t task_tokens = rows_per_task(x.columns * ceil_div(task_experts, 4));
    const int64_t parts = ceil_div(weight.rows, task_experts);
    step.tasks = ceil_div(x.rows, task_tokens) * parts;
    step.run = [=, &simd = plan.simd()](int64_t task, std::byte* /*scratch*/) {
      const Range tokens = piece(x.rows, task_tokens, task / parts);
      const Range experts = piece(weight.rows, task_experts, task % parts);
      for (int64_t token = tokens.first; token < tokens.end(); ++token) {
        simd.dot_rows((*weight).row_block(experts.first, experts.count), (*x).row(token), 1,
                      &(*logits)(token, experts.first));
      }
    };
    return plan.add(std::move(step));
  }
  const Products exact(plan.simd(), Precision::kF32);
  const int64_t task_tokens = std::min(4 * kLeftUnit, round_up(ceil_div(x.rows, plan.threads()), kLeftUnit));
  const Packed form = exact.form(Side::kLeft, true, task_tokens, x.columns);
  step.tasks = ceil_div(x.rows, task_tokens);
  step.scratch_bytes = exact.scratch_bytes() + form.bytes();
  step.run = [=](int64_t task, std::byte* scratch) {
    const Range tokens = piece(x.rows, task_tokens, task);
    const Packed left = form.at(scratch + exact.scratch_bytes());
    exact.pack({(*x).row_block(tokens.first, tokens.count), true}, left, 0);
    exact.multiply(left, {0, tokens.count}, {{*weight, true}}, {0, weight.rows}, {},
                   (*logits).row_block(tokens.first, tokens.count), scratch);
  };
  plan.add(std::move(step));
}

void add_steps(Plan& plan, const Node& node, const Route& op) {
  const Ref<float> logits = plan.value(node.inputs[0]);
  const Ref<int32_t> table = plan.value<int32_t>(node.inputs[1]);
  const Ref<float> bias = op.routing == Routing::kBiasedSigmoid ? plan.value(node.inputs[2]) : Ref<float>{};
  const Ref<int32_t> choices = plan.temporary<int32_t>(logits.rows, op.chosen);
  const Ref<float> weights = plan.temporary(logits.rows, op.chosen);
  const int64_t experts = logits.columns;
  const int64_t task_tokens = rows_per_task(kScoreCost * (experts + 1));
  plan.add({.kernel = kernel_name(Route::kName, logits.rows, experts),
            .reads = {logits.region, table.region, bias.region},
            .writes = {choices.region, weights.region},
            .tasks = ceil_div(logits.rows, task_tokens),
            .scratch_bytes = experts * int64_t{sizeof(float)},
            .run = [=, &simd = plan.simd()](int64_t task, std::byte* scratch) {
              float* scores = Scratch(scratch).take(experts);
              const Range tokens = piece(routed_tokens(table), task_tokens, task);
              for (int64_t token = tokens.first; token < tokens.end(); ++token) {
                const std::span best((*choices).row(token), op.chosen);
                score_experts(simd, op.routing, (*logits).row(token), scores, experts);
                choose_best(experts, best, [&](int32_t expert) {
                  return bias.region != nullptr ? scores[expert] + bias.data()[expert] : (*logits)(token, expert);
                });
                float sum = Route::kEpsilon;
                for (const int32_t expert : best) sum += scores[expert];
                const float factor = op.renormalise ? op.scale / sum : op.scale;
                std::ranges::transform(best, (*weights).row(token),
                                       [&](int32_t expert) { return scores[expert] * factor; });
              }
            }});
  add_sort_by_expert(plan, node, choices, weights);
}

void add_steps(Plan& plan, const Node& node, const RouteGradient& op) {
  const Ref<float> logits = plan.value(node.inputs[0]);
  const Ref<float> dweights = plan.value(node.inputs[1]);
  const Ref<int32_t> starts = plan.value<int32_t>(node.inputs[2]);
  const Ref<int32_t> rows = plan.value<int32_t>(node.inputs[3]);
  const Ref<float> steering = node.inputs.size() > 4 ? plan.value(node.inputs[4]) : Ref<float>{};
  const Ref<float> dlogits = plan.value(node.outputs[0]);
  const int64_t experts = logits.columns;
  const auto differentiate = [=, route = op.route, &simd = plan.simd()](int64_t token, float* scores) {
    float* out = (*dlogits).row(token);  // The scores' gradient, until the end.
    const std::span<const int32_t> own((*rows).row(token), rows.columns);
    std::fill_n(out, experts, 0.0F);
    if (own.front() < 0) return;
    if (steering.region != nullptr) std::copy_n(steering.data(), experts, out);
    score_experts(simd, route.routing, (*logits).row(token), scores, experts);
    const int32_t* ends = starts.data() + 1;
    const auto expert_of = [&](int32_t row) { return std::upper_bound(ends, ends + experts, row) - ends; };
    float sum = Route::kEpsilon;
    float weighted = 0;
    for (const int32_t row : own) {
      const float score = scores[expert_of(row)];
      sum += score;
      weighted += score * dweights.data()[row];
    }
    for (const int32_t row : own) {
      const float dweight = dweights.data()[row];
      out[expert_of(row)] += route.scale * (route.renormalise ? (dweight - weighted / sum) / sum : dweight);
    }
    const bool softmax = route.routing == Routing::kSoftmax;
    const float mean = softmax ? simd.dot(scores, out, experts) : 0;
    for (int64_t i = 0; i < experts; ++i) out[i] = scores[i] * (softmax ? out[i] - mean : out[i] * (1 - scores[i]));
  };
  const int64_t task_tokens = rows_per_task(kScoreCost * (experts + 1));
  plan.add({.kernel = kernel_name(RouteGradient::kName, logits.rows, experts),
            .reads = {logits.region, dweights.region, starts.region, rows.region, steering.region},
            .writes = {dlogits.region},
            .tasks = ceil_div(logits.rows, task_tokens),
            .scratch_bytes = experts * int64_t{sizeof(float)},
            .run = [=](int64_t task, std::byte* scratch) {
              const Range tokens = piece(logits.rows, task_tokens, task);
              for (int64_t token = tokens.first; token < tokens.end(); ++token) {
                differentiate(token, Scratch(scratch).take(experts));
              }
            }});
}

}  // namespace treadle::cpu
