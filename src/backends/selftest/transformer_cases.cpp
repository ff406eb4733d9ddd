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
// Rounding errors pass through about twenty products in a row, forward and back.
constexpr double kAmplification = 4;

struct TransformerShape {
  int64_t head_dim;
  int64_t width;
  int64_t hidden_width;
  Attention attention;
};

Value project(Builder& builder, Value x, int64_t width) {
  const float deviation = 0.5F / std::sqrt(static_cast<float>(x.columns()));
  return linear(x, builder.parameter({width, x.columns()}, normal(deviation)));
}

Value norm(Builder& builder, Value x) { return rms_norm(x, builder.parameter({x.columns()}, normal(0.1, 1)), 1e-5); }

Value mix_tokens(Builder& builder, const TransformerShape& shape, Value x, Value turns, Value sequences) {
  const Value q = rope(project(builder, x, shape.attention.heads * shape.head_dim), turns, shape.head_dim);
  const Value k = rope(project(builder, x, shape.attention.kv_heads * shape.head_dim), turns, shape.head_dim);
  const Value v = project(builder, x, shape.attention.kv_heads * shape.head_dim);
  return project(builder, attention(shape.attention, q, k, v, sequences), shape.width);
}

Value mix_features(Builder& builder, const TransformerShape& shape, Value x) {
  const Value gate = project(builder, x, shape.hidden_width);
  const Value up = project(builder, x, shape.hidden_width);
  return project(builder, silu(gate) * up, shape.width);
}

void build_transformer(Builder& builder, const TransformerShape& shape) {
  const PackedBatch batch = packed_batch(builder, {30, 1, 13}, 3);
  const Value positions = builder.ids(batch.tokens, 0, 30);
  const Value turns = rope_turns(positions, builder.constant({shape.head_dim / 2}, DType::kF32), 1);
  const Value words = builder.parameter({kVocabulary, shape.width}, normal(0.4));
  Value x = embedding(words, builder.ids(batch.tokens, 0, kVocabulary - 1));
  for (int layer = 0; layer < kLayers; ++layer) {
    builder.set_layer(layer);
    x = x + mix_tokens(builder, shape, norm(builder, x), turns, batch.sequences);
    x = x + mix_features(builder, shape, norm(builder, x));
  }
  builder.set_layer(kNoLayer);
  x = norm(builder, x);
  builder.result(head_loss(x, words, builder.ids(batch.tokens, -1, kVocabulary - 1)));
}

}  // namespace

void add_transformer_cases(Table& table) {
  const auto add = [&](const std::string& name, TransformerShape shape, Recompute recompute) {
    table.push_back({"transformer/" + name, [=](Builder& builder) { build_transformer(builder, shape); },
                     kAmplification, recompute});
  };
  constexpr TransformerShape kOdd{6, 20, 35, {.heads = 4, .kv_heads = 2, .scale = 0.4}};
  add("recompute_nothing", kOdd, Recompute::kNothing);
  add("recompute_cheap", kOdd, Recompute::kCheap);
  add("recompute_layers", kOdd, Recompute::kLayers);
  // With these sizes a device may keep activations in 16 bits.
  add("aligned/shared_keys", {16, 24, 40, {.heads = 4, .kv_heads = 2, .scale = 0.25}}, Recompute::kNothing);
  add("aligned/own_keys", {32, 40, 72, {.heads = 2, .kv_heads = 2, .scale = 0.2}}, Recompute::kCheap);
}

}  // namespace treadle::cases
