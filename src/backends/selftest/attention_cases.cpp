#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backends/selftest/batches.h"
#include "backends/selftest/table.h"
#include "ops/attention.h"
#include "ops/headwise_matmul.h"
#include "ops/paged_cache.h"

namespace treadle::cases {
namespace {

constexpr int64_t kPadding = 5;

struct Heads {
  int64_t heads = 2;
  int64_t kv_heads = 1;
  int64_t key_dim = 6;
  int64_t value_dim = key_dim;
  bool causal = true;
  int64_t window = 0;
  float soft_cap = 0;
  float score_deviation = 1;
  bool latent = false;  // The values are the leading columns of the keys.

  Attention form() const {
    return {heads,
            kv_heads,
            score_deviation / std::sqrt(static_cast<float>(key_dim)),
            causal,
            window,
            soft_cap,
            latent ? value_dim : 0};
  }

  std::string name(std::string_view kind) const {
    std::string text = fmt::format("attention/{}/{}on{}/{}to{}", kind, heads, kv_heads, key_dim, value_dim);
    if (!causal) text += "/both_ways";
    if (window > 0) text += fmt::format("/window{}", window);
    if (soft_cap > 0) text += "/capped";
    if (score_deviation > 1) text += "/large_scores";
    return text;
  }
};

// A score's absolute error is its probability's relative error, so errors grow with the scores.
void add_packed(Table& table, std::string_view kind, const Heads& h, const std::vector<int32_t>& lengths,
                int64_t padding = kPadding) {
  const auto build = [=](Builder& builder) {
    const PackedBatch batch = packed_batch(builder, lengths, padding);
    const Value q = builder.parameter({batch.tokens, h.heads * h.key_dim});
    const Value k = builder.parameter({batch.tokens, h.kv_heads * h.key_dim});
    const Value v = builder.parameter({batch.tokens, h.kv_heads * h.value_dim});
    for (const Value output : trace(h.form(), {q, k, v, batch.sequences})) builder.result(output);
  };
  table.push_back({h.name(kind), build, h.score_deviation});
}

void add_cached(Table& table, std::string_view kind, const Heads& h, const std::vector<Continuation>& continuations,
                int64_t padding, DType dtype) {
  const auto build = [=](Builder& builder) {
    const PagedBatch batch = paged_batch(builder, continuations, padding);
    const auto written_cache = [&](int64_t width) {
      const Value cache = builder.cache({batch.cache_rows, width}, dtype);
      write_cache(cache, builder.input({batch.tokens, width}), batch.sequences, batch.page_table);
      return cache;
    };
    const Value q = builder.input({batch.tokens, h.heads * h.key_dim});
    const Value k = written_cache(h.kv_heads * h.key_dim);
    const Value v = h.latent ? k : written_cache(h.kv_heads * h.value_dim);
    for (const Value output : trace(h.form(), {q, k, v, batch.sequences, batch.page_table})) builder.result(output);
  };
  // Prefill over an f16 cache may round its operands to 2^-15 of the norm of a head, or of 128 weights.
  const double rounding = 30 * std::sqrt(std::max(1.0, h.key_dim / 128.0));
  const bool rounds = dtype == DType::kF16 && std::ranges::max(continuations, {}, &Continuation::length).length > 1;
  table.push_back({h.name(fmt::format("{}/{}", kind, dtype)), build, h.score_deviation, Recompute::kNothing,
                   rounds ? rounding : 1});
}

// Decoding is exact on either type of cache, so an f16 one also gets the decoded tokens alone.
void add_paged(Table& table, std::string_view kind, const Heads& h, std::vector<Continuation> continuations,
               int64_t padding = kPadding) {
  for (const DType dtype : {DType::kF32, DType::kF16}) add_cached(table, kind, h, continuations, padding, dtype);
  const auto prefills = std::erase_if(continuations, [](const Continuation& next) { return next.length > 1; });
  if (prefills == 0 || continuations.empty()) return;
  add_cached(table, fmt::format("{}_decoded", kind), h, continuations, padding, DType::kF16);
}

// A query that sees only its own key gets its value as the cache holds it.
void add_narrowing(Table& table, std::string_view kind, float deviation) {
  table.push_back({fmt::format("cache_write/f16/{}", kind), [=](Builder& builder) {
                     constexpr int64_t kWidth = 83;
                     const PagedBatch batch = paged_batch(builder, {{63, 1}, {0, 1}, {70, 1}}, kPadding);
                     const Value cache = builder.cache({batch.cache_rows, kWidth}, DType::kF16);
                     const Value x = builder.input({batch.tokens, kWidth}, normal(deviation));
                     write_cache(cache, x, batch.sequences, batch.page_table);
                     const Attention own{.heads = 1, .kv_heads = 1, .scale = 1, .window = 1};
                     builder.result(attention(own, x, cache, cache, batch.sequences, batch.page_table));
                   }});
}

void add_head_sizes(Table& table) {
  for (const Heads& h : {Heads{3, 3, 1}, Heads{6, 2, 6}, Heads{4, 2, 16}, Heads{2, 2, 48}, Heads{3, 1, 64},
                         Heads{1, 1, 80}, Heads{2, 1, 128}, Heads{2, 2, 24, 7}, Heads{2, 1, 16, 80}}) {
    add_packed(table, "sizes", h, {3, 67, 18});
    add_paged(table, "paged_sizes", h, {{70, 1}, {60, 9}});
  }
}

void add_masks(Table& table) {
  const std::vector<int32_t> lengths = {63, 1, 200, 64, 3, 130, 65};
  const std::vector<Continuation> mixed = {{0, 1}, {63, 1}, {0, 65}, {127, 1}, {100, 70}, {200, 3}};
  for (const int64_t window : {0, 1, 40, 64}) {
    add_packed(table, "packed", {.window = window}, lengths);
    add_packed(table, "packed", {.heads = 1, .causal = false, .window = window}, lengths);
    add_paged(table, "paged_mixed", {.window = window}, mixed);
  }
  add_paged(table, "paged_mixed", {.causal = false, .window = 40}, mixed);
  add_packed(table, "one_token", {}, {1}, 0);
  // Too few sequences and key-value heads to give each thread its own.
  add_packed(table, "long", {.key_dim = 16}, {330}, 0);
  add_paged(table, "paged_long", {.heads = 4, .key_dim = 16}, {{1100, 1}}, 0);
  // Several tiles and heads to a task, over several spans of keys.
  add_paged(table, "paged_prefill", {.heads = 6, .kv_heads = 2}, {{150, 290}}, 0);
  add_paged(table, "paged_prefill", {.heads = 4, .window = 140}, {{250, 260}});
}

void add_scores(Table& table) {
  for (const Heads& h : {Heads{.soft_cap = 1.5}, Heads{.causal = false, .window = 40, .soft_cap = 50},
                         Heads{.score_deviation = 30}, Heads{.soft_cap = 20, .score_deviation = 30}}) {
    add_packed(table, "scores", h, {130, 7});
    add_paged(table, "paged_scores", h, {{130, 1}, {50, 20}});
  }
}

// Few heads and many on one key head, up to more than a tile holds, with fewer keys than parts and more.
void add_shared_keys(Table& table) {
  for (Heads h : {Heads{3, 1, 23, 17}, Heads{16, 1, 80, 64}, Heads{18, 2, 20, 16}, Heads{67, 1, 9, 5}}) {
    h.latent = true;
    add_paged(table, "latent", h, {{0, 1}, {127, 1}, {60, 9}, {400, 1}});
  }
  add_paged(table, "latent", {.key_dim = 1030, .value_dim = 400, .latent = true}, {{3, 1}, {2, 5}});
  add_paged(table, "paged_parts", {}, {{2200, 1}}, 0);
  add_paged(table, "paged_parts", {.heads = 32, .kv_heads = 16}, {{700, 1}}, 0);
  add_paged(table, "paged_parts", {.heads = 12, .window = 300}, {{700, 1}, {299, 1}});
}

// GPUs take other paths for heads of whole eights, and for each size that their tensor-core kernels are compiled for.
void add_aligned_heads(Table& table) {
  for (const Heads& h : {Heads{1, 1, 192, 128}, Heads{1, 1, 256}, Heads{1, 1, 264, 136}}) {
    add_packed(table, "wide", h, {35, 2}, 1);
    add_cached(table, "paged_wide", h, {{70, 1}, {60, 9}}, 1, DType::kF16);
  }
  add_paged(table, "latent", {.heads = 17, .key_dim = 576, .value_dim = 512, .latent = true}, {{65, 1}, {15, 4}}, 1);
  for (const Heads& h : {Heads{6, 1, 8}, Heads{.heads = 6, .kv_heads = 2, .key_dim = 8, .window = 70, .soft_cap = 2},
                         Heads{.key_dim = 8, .causal = false, .window = 40}}) {
    add_paged(table, "paged_aligned", h, {{200, 1}, {100, 70}, {63, 1}, {0, 2}});
  }
  // More sequences than a subgroup has lanes.
  std::vector<Continuation> many(70);
  for (int32_t i = 0; Continuation& each : many) each = {i++ * 37 % 150, 1};
  add_cached(table, "paged_many", {.key_dim = 8}, many, kPadding, DType::kF16);
}

// Gradients far outside float16's range. They are results here, since a parameter's gradient would drown a small one.
void add_extreme_gradients(Table& table, std::string_view kind, float deviation) {
  table.push_back({fmt::format("attention/{}_gradients", kind), [=](Builder& builder) {
                     const Heads h{.key_dim = 16};
                     const PackedBatch batch = packed_batch(builder, {70, 9}, kPadding);
                     const auto heads_of = [&](int64_t heads, const Fill& fill) {
                       return builder.input({batch.tokens, heads * h.key_dim}, fill);
                     };
                     Values inputs = {heads_of(h.heads, normal()), heads_of(1, normal()), heads_of(1, normal()),
                                      batch.sequences};
                     for (const Value output : trace(h.form(), inputs)) inputs.push_back(output);
                     inputs.push_back(heads_of(
                         h.heads, [=](int64_t row, float draw) { return deviation * draw * static_cast<float>(row); }));
                     for (const Value gradient : trace(AttentionGradient{h.form()}, inputs)) builder.result(gradient);
                   }});
}

// Between the heads' matrices lie rows that belong to none.
void add_headwise(Table& table, int64_t tokens, HeadRows rows, int64_t columns, std::optional<DType> constant) {
  const Shape shape = {rows.heads * (rows.first + rows.count + 2), columns};
  for (const bool transpose : {false, true}) {
    const auto build = [=](Builder& builder) {
      const Value x = builder.input({tokens, rows.heads * (transpose ? columns : rows.count)});
      const Value weight = constant ? builder.constant(shape, *constant) : builder.input(shape);
      builder.result(headwise_matmul(x, weight, rows, transpose));
    };
    table.push_back({fmt::format("headwise_matmul/{}/{}/{}x{}x{}x{}", constant ? format_as(*constant) : "tensor",
                                 transpose ? 't' : 'n', tokens, rows.heads, rows.count, columns),
                     build});
  }
}

}  // namespace

void add_attention_cases(Table& table) {
  for (const int64_t width : {1, 33}) {
    table.push_back({fmt::format("cache_write/{}", width), [width](Builder& builder) {
                       const PagedBatch batch = paged_batch(builder, {{63, 1}, {0, 64}, {60, 135}}, kPadding);
                       const Value cache = builder.state({batch.cache_rows, width});
                       write_cache(cache, builder.input({batch.tokens, width}), batch.sequences, batch.page_table);
                     }});
  }
  add_narrowing(table, "rounds", 1);
  add_narrowing(table, "saturates", 1e5);
  add_narrowing(table, "subnormal", 1e-5);
  add_head_sizes(table);
  add_masks(table);
  add_scores(table);
  add_shared_keys(table);
  add_aligned_heads(table);
  add_extreme_gradients(table, "tiny", 1e-12);
  add_extreme_gradients(table, "huge", 1e8);
  for (const DType dtype : kConstantTypes) add_headwise(table, 1, {3, 5, 17}, 33, dtype);
  for (const std::optional<DType> constant : {std::optional(DType::kF32), std::optional<DType>()}) {
    add_headwise(table, 103, {2, 0, 64}, 7, constant);
    add_headwise(table, 7, {2, 1, 3}, 1030, constant);
  }
}

}  // namespace treadle::cases
