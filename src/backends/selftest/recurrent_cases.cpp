// Operations that carry something from token to token: the scan and the short convolution.
#include <fmt/ranges.h>

#include <cmath>

#include "backends/selftest/batches.h"
#include "backends/selftest/table.h"
#include "ops/pointwise.h"
#include "ops/scan.h"
#include "ops/short_convolution.h"

namespace treadle::cases {
namespace {

using Lengths = std::vector<int32_t>;

struct ScanForm {
  int64_t heads;
  int64_t key_dim;
  int64_t value_dim;
  bool has_b;
  bool has_start = false;

  std::string name() const {
    return fmt::format("{}/{}x{}x{}{}", has_b ? "general" : "delta", heads, key_dim, value_dim,
                       has_start ? "/start" : "");
  }
  Shape state_shape() const { return {heads, key_dim, value_dim}; }
};

// Keys of about unit length, and an erasure too weak to make the state grow.
ScanOperands mild_operands(Builder& builder, const ScanForm& form, int64_t tokens) {
  const Shape keys = {tokens, form.heads * form.key_dim};
  const float unit = 1 / std::sqrt(static_cast<float>(form.key_dim));
  return {.q = builder.parameter(keys),
          .k = builder.parameter(keys, normal(unit)),
          .v = builder.parameter({tokens, form.heads * form.value_dim}),
          .g = builder.parameter(keys, [](int64_t, float draw) { return -0.02F - 0.2F * std::abs(draw); }),
          .a = builder.parameter(keys, normal(0.2F * unit)),
          .b = form.has_b ? builder.parameter(keys, normal(unit)) : Value{},
          .start = form.has_start ? builder.parameter(form.state_shape()) : Value{}};
}

void add_scans(Table& table, const ScanForm& form, const Lengths& lengths) {
  table.push_back({fmt::format("scan/{}/{}", form.name(), fmt::join(lengths, "+")), [=](Builder& builder) {
                     const PackedBatch batch = packed_batch(builder, lengths, 3);
                     builder.result(scan(form.heads, mild_operands(builder, form, batch.tokens), batch.sequences));
                   }});
}

// The delta rule with log-decays of 0, -5, -20 and -120 mixed by channel, or all alike; a rate of 0 or 1; and one key
// that comes again and again, which makes the triangular system as strong as it can be.
void add_extreme_scans(Table& table, bool has_b, const std::vector<float>& decays, int32_t length) {
  const auto build = [=](Builder& builder) {
    constexpr int64_t kHeadDim = 20;
    const PackedBatch batch = packed_batch(builder, {length}, 0);
    const Shape shape = {length, 2 * kHeadDim};
    const auto channel = std::make_shared<size_t>();
    const Value g = builder.parameter(shape, [=](int64_t, float) { return decays[(*channel)++ % decays.size()]; });
    const Value key = builder.parameter(shape, [](int64_t row, float draw) { return row % 3 == 1 ? draw : 1; });
    const Value unit = key * inverse_sqrt(group_sum(key * key, kHeadDim));
    const Value rate = builder.parameter({length, 2}, [](int64_t row, float) { return row % 4 == 3 ? 0.0F : 1.0F; });
    const Value k = unit * rate;
    const ScanOperands operands{.q = builder.parameter(shape),
                                .k = k,
                                .v = builder.parameter(shape),
                                .g = g,
                                .a = unit * exp(g) * -1,
                                .b = has_b ? k : Value{}};
    builder.result(scan(2, operands, batch.sequences));
  };
  const std::string_view form = has_b ? "general" : "delta";
  table.push_back({fmt::format("scan/{}/decays{}/{}", form, fmt::join(decays, ""), length), build});
}

const std::vector<Continuation> kContinuations = {{0, 2}, {5, 1}, {70, 37}, {0, 16}, {1, 15}, {2, 3}};

// As many slots as the batch's page table has.
Value state_for(Builder& builder, const PagedBatch& batch, int64_t width) {
  return builder.state({batch.page_table.rows(), width});
}

void add_stateful_scan(Table& table, const ScanForm& form) {
  table.push_back({fmt::format("scan/{}/state", form.name()), [=](Builder& builder) {
                     const PagedBatch batch = paged_batch(builder, kContinuations, 2);
                     const Shape keys = {batch.tokens, form.heads * form.key_dim};
                     const auto key = [&] { return builder.input(keys, normal(0.1)); };
                     const ScanOperands operands{
                         .q = key(),
                         .k = key(),
                         .v = builder.input({batch.tokens, form.heads * form.value_dim}),
                         .g = builder.input(keys, positive()) * -0.1F,
                         .a = key(),
                         .b = form.has_b ? key() : Value{},
                         .start = form.has_start ? builder.constant(form.state_shape(), DType::kF32) : Value{}};
                     const Value state = state_for(builder, batch, keys[1] * form.value_dim);
                     builder.result(scan(form.heads, operands, batch.sequences, state));
                   }});
}

void add_convolutions(Table& table, int64_t length, int64_t width) {
  const std::string name = fmt::format("short_convolution/{}x{}", length, width);
  table.push_back({name, [=](Builder& builder) {
                     const PackedBatch batch = packed_batch(builder, {1, 3, 65, 7}, 2);
                     const Value x = builder.parameter({batch.tokens, width});
                     builder.result(short_convolution(x, builder.parameter({length, width}), batch.sequences));
                   }});
  if (length == 1) return;
  table.push_back({name + "/state", [=](Builder& builder) {
                     const PagedBatch batch = paged_batch(builder, kContinuations, 2);
                     const Value x = builder.input({batch.tokens, width});
                     const Value taps = builder.constant({length, width}, DType::kBF16);
                     const Value state = state_for(builder, batch, (length - 1) * width);
                     builder.result(short_convolution(x, taps, batch.sequences, state));
                   }});
}

}  // namespace

void add_recurrent_cases(Table& table) {
  for (const bool has_b : {false, true}) {
    add_scans(table, {1, 1, 1, has_b}, {40});
    add_scans(table, {3, 7, 19, has_b}, {1, 3, 65, 7});
    add_scans(table, {2, 64, 64, has_b}, {17, 32, 15, 18});
    add_scans(table, {1, 128, 128, has_b}, {2, 34});
    add_scans(table, {1, 130, 72, has_b}, {35});
    for (const int32_t length : {1, 63, 64, 65}) add_extreme_scans(table, has_b, {-0.0F, -5, -20, -120}, length);
    for (const float decay : {-0.0F, -20.0F}) add_extreme_scans(table, has_b, {decay}, 40);
    add_stateful_scan(table, {3, 7, 19, has_b});
    add_stateful_scan(table, {2, 64, 80, has_b});
    for (const int64_t size : {64, 128}) add_stateful_scan(table, {1, size, size, has_b});
    add_stateful_scan(table, {1, 130, 5, has_b});
    for (const ScanForm& form : {ScanForm{2, 64, 64, has_b, true}, ScanForm{2, 70, 19, has_b, true}}) {
      add_scans(table, form, {1, 16, 35, 7});
      add_stateful_scan(table, form);
    }
  }
  for (const int64_t length : {1, 2, 4, 9}) add_convolutions(table, length, 35);
  add_convolutions(table, 4, 1030);
}

}  // namespace treadle::cases
