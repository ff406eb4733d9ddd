// All the operations together, so that they meet fusion, recomputation and memory that is used again.
#include <cmath>

#include "backends/selftest/batches.h"
#include "backends/selftest/table.h"
#include "ops/attention.h"
#include "ops/embedding.h"
#include "ops/head_loss.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/rms_norm.h"
#include "ops/rope.h"

namespace treadle::cases {
namespace {

constexpr int kLayers = 3;
constexpr int32_t kVocabulary = 37;
constexpr int64_t kHeadDim = 6;
constexpr int64_t kWidth = 20;
constexpr int64_t kHiddenWidth = 35;
constexpr Attention kAttention{.heads = 4, .kv_heads = 2, .scale = 0.4};
// Rounding errors pass through about twenty products in a row, forward and back.
constexpr double kAmplification = 4;

Value project(Builder& builder, Value x, int64_t width) {
  const float deviation = 0.5F / std::sqrt(static_cast<float>(x.columns()));
  return linear(x, builder.parameter({width, x.columns()}, normal(deviation)));
}

Value norm(Builder& builder, Value x) { return rms_norm(x, builder.parameter({kWidth}, normal(0.1, 1)), 1e-5); }

Value mix_tokens(Builder& builder, Value x, Value turns, Value sequences) {
  const Value q = rope(project(builder, x, kAttention.heads * kHeadDim), turns, kHeadDim);
  const Value k = rope(project(builder, x, kAttention.kv_heads * kHeadDim), turns, kHeadDim);
  const Value v = project(builder, x, kAttention.kv_heads * kHeadDim);
  return project(builder, attention(kAttention, q, k, v, sequences), kWidth);
}

Value mix_features(Builder& builder, Value x) {
  const Value gate = project(builder, x, kHiddenWidth);
  const Value up = project(builder, x, kHiddenWidth);
  return project(builder, silu(gate) * up, kWidth);
}

void build_transformer(Builder& builder) {
  const PackedBatch batch = packed_batch(builder, {30, 1, 13}, 3);
  const Value positions = builder.ids(batch.tokens, 0, 30);
  const Value turns = rope_turns(positions, builder.constant({kHeadDim / 2}, DType::kF32), 1);
  const Value words = builder.parameter({kVocabulary, kWidth}, normal(0.4));
  Value x = embedding(words, builder.ids(batch.tokens, 0, kVocabulary - 1));
  for (int layer = 0; layer < kLayers; ++layer) {
    builder.set_layer(layer);
    x = x + mix_tokens(builder, norm(builder, x), turns, batch.sequences);
    x = x + mix_features(builder, norm(builder, x));
  }
  builder.set_layer(kNoLayer);
  x = norm(builder, x);
  builder.result(head_loss(x, words, builder.ids(batch.tokens, -1, kVocabulary - 1)));
}

}  // namespace

void add_transformer_cases(Table& table) {
  table.push_back({"transformer/recompute_nothing", build_transformer, kAmplification, Recompute::kNothing});
  table.push_back({"transformer/recompute_cheap", build_transformer, kAmplification, Recompute::kCheap});
  table.push_back({"transformer/recompute_layers", build_transformer, kAmplification, Recompute::kLayers});
}

}  // namespace treadle::cases
