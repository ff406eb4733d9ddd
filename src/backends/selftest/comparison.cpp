#include "backends/selftest/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ops/attention.h"
#include "ops/grouped_linear.h"
#include "ops/head_loss.h"
#include "ops/headwise_matmul.h"
#include "ops/matmul.h"

namespace treadle::cases {
namespace {

// Independent rounding errors grow with a sum's length as the sum itself does, so these shares hold at any depth. Each
// is a few times the typical error, and well under the 1 / sqrt(2100) by which one term changes the deepest product.
constexpr double kF32Limit = 1e-5;    // Some thousands of additions at 2^-24 each, and an exponential.
constexpr double kInt16Limit = 2e-3;  // A step of sqrt(1024) / 32767 of a typical element, in two operands.
constexpr double kBF16Limit = 1e-2;   // A product of two rounded operands is off by at most 2^-7.
constexpr double kF16Limit = 2e-3;    // And in float16, by at most 2^-10.

double limit_for(const Outcome& outcome, Precision precision, bool rounds_attention) {
  // Where float32 is only the default, quantized weights are not expanded, and their scales are float16.
  if (precision == Precision::kF32 && outcome.has_codes) return kInt16Limit;
  const bool has_products =
      outcome.has_matmul || outcome.has_head_loss || (rounds_attention && outcome.has_uncached_attention);
  if (precision == Precision::kF32 || !has_products) return kF32Limit;
  // The loss keeps its probabilities in bf16 at both of the lower precisions.
  if (precision == Precision::kBF16 || outcome.has_head_loss) return kBF16Limit;
  return precision == Precision::kF16 ? kF16Limit : kInt16Limit;
}

// Over a cache, a device that rounds attention does so in float16 at any precision, and only in prefill.
double prefill_limit(const Case& test, bool rounds_attention) {
  return rounds_attention && test.prefill_rounding > 1 ? kF16Limit : test.prefill_rounding * kF32Limit;
}

bool is_uncached_attention(const Node& node) { return node.op.as<Attention>() != nullptr && node.inputs.size() == 4; }

template <class... Ops>
bool contains(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) { return ((node.op.as<Ops>() != nullptr) || ...); });
}

void record_runs(Builder& builder, Backend& backend, std::string_view pass, Outcome& outcome) {
  const std::unique_ptr<Program> program = backend.compile(builder.graph());
  for (int run = 0; run < kRuns; ++run) {
    builder.write_inputs(run);
    program->run();
    for (const Watched& watched : builder.watched()) {
      outcome.readings.push_back({fmt::format("{}, run {}, {}", pass, run, watched.label),
                                  watched.tensor.type.columns(), watched.scale, backend.read(watched.tensor)});
    }
  }
}

// Infinity and NaN count as one value, since the order of a sum can turn one into the other.
double relative_difference(double expected, double found, double scale) {
  if (std::isfinite(expected) != std::isfinite(found)) return INFINITY;
  return !std::isfinite(expected) || expected == found ? 0 : std::abs(found - expected) / scale;
}

void note_worst(const Reading& expected, const Reading& found, CaseReport& report) {
  const int64_t size = std::ssize(expected.values);
  const int64_t group = expected.scale.by_row ? expected.columns : size;
  for (int64_t first = 0; first < size; first += group) {
    float scale = expected.scale.at_least;
    for (const float value : std::span(expected.values).subspan(first, group)) {
      if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
    }
    for (int64_t i = first; i < first + group; ++i) {
      const double error = relative_difference(expected.values[i], found.values[i], scale);
      if (error <= report.error) continue;
      report.error = error;
      report.worst = fmt::format("{} at [{}, {}]: found {}, expected {}", expected.label, i / expected.columns,
                                 i % expected.columns, found.values[i], expected.values[i]);
    }
  }
}

}  // namespace

Outcome run(const Case& test, Backend& backend) {
  Builder builder(backend, Random(0).stream(test.name));
  test.build(builder);
  Outcome outcome{.has_matmul = contains<MatMul, HeadwiseMatMul, GroupedLinear, StackGradient>(builder.graph()),
                  .has_head_loss = contains<HeadLoss>(builder.graph()),
                  .has_uncached_attention = std::ranges::any_of(builder.graph().nodes(), is_uncached_attention),
                  .rounds_attention = backend.rounds_attention()};
  for (ValueId id = 0; id < builder.graph().value_count(); ++id) {
    outcome.has_codes |= is_quantized(builder.graph()[id].type.dtype);
  }
  record_runs(builder, backend, "forward", outcome);
  if (!builder.trainables().empty()) {
    builder.add_gradients(test.recompute);
    record_runs(builder, backend, "with gradients", outcome);
  }
  return outcome;
}

CaseReport compare(const Case& test, const Outcome& expected, const Outcome& found, Precision precision) {
  const double limit =
      std::max(limit_for(expected, precision, found.rounds_attention), prefill_limit(test, found.rounds_attention));
  CaseReport report{.name = test.name, .limit = test.amplification * limit};
  for (size_t i = 0; i < expected.readings.size(); ++i) note_worst(expected.readings[i], found.readings[i], report);
  return report;
}

}  // namespace treadle::cases
