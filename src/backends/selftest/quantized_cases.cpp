// Products with quantized weights. Every bit of a block is random, which a quantizer's output would not be.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/selftest/batches.h"
#include "backends/selftest/table.h"
#include "ops/embedding.h"
#include "ops/grouped_linear.h"
#include "ops/head_loss.h"
#include "ops/headwise_matmul.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/routing.h"

namespace treadle::cases {
namespace {

struct RandomBlocks final : HostMemory {
  std::vector<std::byte> bytes;
};

// A block is drawn again until its scales make its largest value about 1.
Value random_blocks(Value neighbour, const TensorType& type, std::string_view label) {
  const auto memory = std::make_shared<RandomBlocks>();
  memory->bytes.resize(type.bytes());
  const HostTensor tensor{type, memory->bytes.data(), memory};
  const Random random = Random(type.size()).stream(label);
  std::vector<float> values(block_elements(type.dtype));
  const int64_t size = bytes_for(type.dtype, std::ssize(values));
  for (int64_t block = 0, draws = 0; block * size < type.bytes();) {
    for (std::byte& byte : std::span(memory->bytes).subspan(block * size, size)) byte = std::byte(random.bits(draws++));
    tensor.read(block * std::ssize(values), values);
    const auto below = [&](float bound) {
      return std::ranges::all_of(values, [=](float x) { return std::abs(x) < bound; });
    };
    if (below(2) && !below(0.25)) ++block;
  }
  return neighbour.graph->constant(tensor);
}

Value frozen(Builder& builder, Value neighbour, const TensorType& type) {
  return is_quantized(type.dtype) ? random_blocks(neighbour, type, "frozen") : builder.constant(type.shape, type.dtype);
}

// Rounding these to bytes changes nothing, so an error in a single code shows.
Value exact_in_bytes(Builder& builder, int64_t rows, int64_t depth, decltype(&Builder::input) make = &Builder::input) {
  const auto index = std::make_shared<int64_t>();
  return (builder.*make)({rows, depth}, [index](int64_t row, float draw) {
    const int64_t i = (*index)++;
    const float code = i % 32 == (row + i / 32) % 32 ? std::copysign(127.0F, draw)
                                                     : std::clamp(std::round(64 * draw), -127.0F, 127.0F);
    return std::ldexp(code, -9 - static_cast<int>(i / 32 % 3));
  });
}

void add_quantized_products(Table& table, DType dtype) {
  const int64_t block = block_elements(dtype);
  for (const Shape& size : {Shape{1, 3 * block, 130}, Shape{2, block, 1}, Shape{7, 768, 9}, Shape{17, 512, 67}}) {
    table.push_back({fmt::format("quantized/{}/{}x{}x{}", dtype, size[0], size[1], size[2]), [=](Builder& builder) {
                       const Value x = exact_in_bytes(builder, size[0], size[1]);
                       const Value weight = random_blocks(x, {dtype, {size[2], size[1]}}, "weight");
                       builder.result(linear(x, weight));
                       builder.result(linear(x, weight) + builder.input({size[2]}));
                       builder.result(linear(x, builder.constant({5, size[1]}, DType::kF32)));
                       builder.result(embedding(weight, builder.ids(3, -1, static_cast<int32_t>(size[2]))));
                     }});
  }
}

void add_quantized_uses(Table& table, DType dtype) {
  const auto add = [&](std::string_view use, void (*build)(Builder&, DType)) {
    table.push_back({fmt::format("quantized/{}/{}", dtype, use), [=](Builder& builder) { build(builder, dtype); }});
  };
  add("head_loss", [](Builder& builder, DType type) {
    const Value x = exact_in_bytes(builder, 13, 256);
    builder.result(head_loss(x, random_blocks(x, {type, {300, 256}}, "head"), builder.ids(13, -1, 299)));
  });
  add("headwise", [](Builder& builder, DType type) {
    const Value x = exact_in_bytes(builder, 4, 512);
    builder.result(headwise_matmul(x, random_blocks(x, {type, {2 * 21, 256}}, "heads"), {2, 3, 18}, true));
  });
  add("experts", [](Builder& builder, DType type) {
    const Value x = exact_in_bytes(builder, 11, 256);
    const Assignment to = route({2}, builder.input({11, 4}), packed_batch(builder, {11}, 0).sequences).assignment;
    const Value gate = random_blocks(x, {type, {4, 70, 256}}, "gate");
    for (const Value rows : linear_to_rows(to, x, {gate, random_blocks(x, {DType::kQ5_0, {4, 70, 256}}, "up")}))
      builder.result(rows);
    builder.result(linear_to_rows(to, x, {gate, builder.constant({4, 70, 256}, DType::kBF16)})[0]);
    builder.result(linear_to_tokens(to, exact_in_bytes(builder, 22, 256), gate));
  });
  add("decoding_experts", [](Builder& builder, DType type) {
    const Value x = exact_in_bytes(builder, 3, 256);
    const Assignment to = route({3}, builder.input({3, 7}), packed_batch(builder, {2}, 1).sequences).assignment;
    const Value stack = random_blocks(x, {type, {7, 10, 256}}, "stack");
    builder.result(linear_to_rows(to, x, {stack})[0]);
    builder.result(linear_to_tokens(to, exact_in_bytes(builder, 9, 256), stack));
  });
  add("deep", [](Builder& builder, DType type) {
    const Value x = exact_in_bytes(builder, 1, 4352);
    builder.result(linear(x, random_blocks(x, {type, {6, 4352}}, "weight")));
  });
}

// Gradients through weights that are frozen, which a device holds once for both passes. They are cut into several slabs
// either way, and have rows enough to be unpacked in the forward pass too.
void add_frozen_uses(Table& table, DType dtype) {
  const auto add = [&](std::string_view use, void (*build)(Builder&, DType)) {
    table.push_back({fmt::format("frozen/{}/{}", dtype, use), [=](Builder& builder) { build(builder, dtype); }});
  };
  add("linear", [](Builder& builder, DType type) {
    const Value x = exact_in_bytes(builder, 2, 1280, &Builder::parameter);
    builder.result(linear(x, frozen(builder, x, {type, {1061, 1280}})));
  });
  add("rows", [](Builder& builder, DType type) {
    const Value x = exact_in_bytes(builder, 193, 256, &Builder::parameter);
    builder.result(linear(x, frozen(builder, x, {type, {21, 256}})));
  });
  add("head_loss", [](Builder& builder, DType type) {
    const Value x = exact_in_bytes(builder, 5, 256, &Builder::parameter);
    builder.result(head_loss(x, frozen(builder, x, {type, {1300, 256}}), builder.ids(5, -1, 1299)));
  });
  add("experts", [](Builder& builder, DType type) {
    const Value x = exact_in_bytes(builder, 11, 256, &Builder::parameter);
    const Assignment to = route({2}, builder.input({11, 4}), packed_batch(builder, {11}, 0).sequences).assignment;
    builder.result(linear_to_rows(to, x, {frozen(builder, x, {type, {4, 70, 256}})})[0]);
  });
}

// Here a device may round all operands to bytes. Rows that are all alike, or nearly empty, make the largest sums.
void add_frozen_base(Table& table, DType dtype) {
  const auto build = [=](Builder& builder) {
    builder.mark_frozen_base();
    builder.set_layer(0);
    const Fill extremes = [](int64_t row, float draw) {
      return row % 4 == 0 ? 1 : row % 4 == 1 ? (draw > 1.5F ? -3.0F : 0.0F) : draw;
    };
    const Value x = builder.parameter({130, 96}, extremes);
    const Value weight = is_quantized(dtype) ? random_blocks(x, {dtype, {1120, 96}}, "weight")
                                             : builder.constant({1120, 96}, dtype, extremes);
    builder.result(linear(x, weight));
    builder.result(matmul(x, builder.constant({96, 37}, DType::kF16, extremes)), {.by_row = true});
  };
  // One operand in bytes has 8, as below. Here there are two, and each step is a third coarser.
  table.push_back({fmt::format("frozen/{}/in_bytes", dtype), build, 8 * std::numbers::sqrt2 * 4 / 3});
}

// How activations are rounded does not depend on the weights' type.
void round_any_activations(Builder& builder) {
  const Value x = builder.input({9, 256}, [](int64_t row, float draw) {
    return row == 7 && draw > 2 ? NAN : draw * std::array{0.0F, 1e-12F, 1.0F, 1e12F}[row % 4];
  });
  builder.result(linear(x, random_blocks(x, {DType::kQ8_0, {40, 256}}, "weight")), {.by_row = true});
}

}  // namespace

void add_quantized_cases(Table& table) {
  table.push_back(
      {"quantized/nan/any_activations", round_any_activations, 8});  // A byte's step is 1/127 of the largest.
  for (auto index = static_cast<int>(DType::kQ8_0); index <= static_cast<int>(DType::kTQ2_0); ++index) {
    add_quantized_products(table, static_cast<DType>(index));
  }
  for (const DType dtype : {DType::kQ8_0, DType::kQ4_K}) add_quantized_uses(table, dtype);
  for (const DType dtype : {DType::kBF16, DType::kQ8_0, DType::kQ4_K, DType::kQ6_K, DType::kIQ4_NL})
    add_frozen_uses(table, dtype);
  for (const DType dtype : {DType::kBF16, DType::kQ8_0}) add_frozen_base(table, dtype);
}

}  // namespace treadle::cases
