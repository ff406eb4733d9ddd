// Operations on each element: formulas and the optimizer's step.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/selftest/table.h"
#include "ops/adamw.h"
#include "ops/columns.h"
#include "ops/pointwise.h"

namespace treadle::cases {
namespace {

constexpr std::array<int64_t, 4> kSizes = {1, 7, 1000, 70001};

void add_opcodes(Table& table) {
  using enum Opcode;
  for (const auto& [name, opcode] :
       {std::pair("add", kAdd), std::pair("subtract", kSubtract), std::pair("multiply", kMultiply),
        std::pair("divide", kDivide), std::pair("minimum", kMinimum), std::pair("maximum", kMaximum),
        std::pair("less", kLess)}) {
    table.push_back({fmt::format("pointwise/{}", name), [opcode](Builder& builder) {
                       // The grids keep b away from zero and from a, where some of these have no derivative.
                       const Value a = builder.parameter({3, 35}, on_grid(2, 1));
                       builder.result(pointwise(opcode, a, builder.parameter({3, 35}, on_grid(2, 1, 0.5))));
                       builder.result(pointwise(opcode, a, 1));
                     }});
  }
  for (const auto& [name, opcode] : {std::pair("sqrt", kSqrt), std::pair("inverse_sqrt", kInverseSqrt)}) {
    table.push_back({fmt::format("pointwise/{}", name), [opcode](Builder& builder) {
                       builder.result(pointwise(opcode, builder.parameter({3, 35}, positive())));
                     }});
  }
  for (const auto& [name, opcode] : {std::pair("sigmoid", kSigmoid), std::pair("softplus", kSoftplus),
                                     std::pair("tanh", kTanh), std::pair("normal_cdf", kNormalCdf)}) {
    for (const float deviation : {2.0F, 100.0F}) {
      table.push_back({fmt::format("pointwise/{}/{}", name, deviation), [=](Builder& builder) {
                         builder.result(pointwise(opcode, builder.parameter({1000}, normal(deviation))));
                       }});
    }
  }
  // Each on its own scale, since a small rate of decay must be as exact as a large one.
  table.push_back({"pointwise/small_values", [](Builder& builder) {
                     const Value x = builder.input({500, 1}, normal(15));
                     builder.result(exp(x), {.by_row = true});
                     builder.result(softplus(x), {.by_row = true});
                   }});
  table.push_back({"pointwise/exp", [](Builder& builder) { builder.result(exp(builder.parameter({3, 35}))); }});
}

void add_extremes(Table& table) {
  table.push_back(
      {"pointwise/extremes", [](Builder& builder) {
         const Value x = builder.input({40, 1}, [](int64_t row, float draw) {
           return std::copysign(
               std::array{0.0F, 1e-30F, 1e-4F, 0.3F, 17.0F, 86.0F, 1e4F, 1e19F, 1e38F, 3e38F}[row % 10], draw);
         });
         for (const Value y :
              {tanh(x), sigmoid(x), softplus(x), exp(minimum(x, 88.6F)), x / maximum(x, 3), sqrt(maximum(x, 0))}) {
           builder.result(y, {.by_row = true});
         }
         builder.result(pointwise(Opcode::kNormalCdf, x));
       }});
  table.push_back({"pointwise/nan/functions", [](Builder& builder) {
                     const Value x =
                         builder.input({3, 5}, [](int64_t row, float draw) { return row == 1 ? NAN : draw; });
                     for (const Value y : {tanh(x), sigmoid(x), softplus(x), exp(x), pointwise(Opcode::kNormalCdf, x)})
                       builder.result(y);
                   }});
}

// More than one launch on a GPU holds.
void add_large_formulas(Table& table) {
  for (const int64_t group : {2100, 4100}) {
    table.push_back({fmt::format("pointwise/long_groups/{}", group), [group](Builder& builder) {
                       const Value x = builder.parameter({3, 2 * group}, positive());
                       const Value shared = spread(builder.parameter({3, 2}, positive()), x.type().shape);
                       builder.result(x * inverse_sqrt(group_sum(x * x, group)) * group_sum(shared, group));
                       builder.set_seed(positive());
                     }});
  }
  table.push_back({"pointwise/two_group_sizes", [](Builder& builder) {
                     const Value x = builder.parameter({5, 24}, positive());
                     builder.result(group_sum(x / group_sum(x, 3) * x, 8) * builder.parameter({5, 2}));
                   }});
  table.push_back({"pointwise/many_terms", [](Builder& builder) {
                     const Value x = builder.state({3, 8});
                     Values terms;
                     for (int i = 0; i < 18; ++i) terms.push_back(builder.input({3, 8}) * (0.1F * i) + x + 0.01F * i);
                     Value sum = x;
                     for (int i = 0; i < 54; ++i) sum = sum * 0.5F + terms[i % 18];
                     accumulate(x, sum);
                     for (const Value term : terms) builder.result(term + x);
                   }});
  table.push_back({"move_columns/many_parts", [](Builder& builder) {
                     Values parts = split_heads(builder.parameter({5, 80}), std::vector<int64_t>(10, 4));
                     std::ranges::reverse(parts);
                     builder.result(repeat_heads(join_heads(parts, 2), 8, 2));
                   }});
}

struct HeadedRows {
  int64_t tokens;
  int64_t count;
  int64_t size;
};

// A norm of each head, with every form of input.
void add_head_formulas(Table& table) {
  for (const HeadedRows h : {HeadedRows{1, 3, 5}, HeadedRows{9, 1, 7}, HeadedRows{300, 5, 24}, HeadedRows{40, 12, 64},
                             HeadedRows{70, 3, 300}, HeadedRows{1, 7, 100}, HeadedRows{5, 1, 1030}}) {
    table.push_back({fmt::format("pointwise/heads/{}x{}x{}", h.tokens, h.count, h.size), [h](Builder& builder) {
                       const int64_t width = h.count * h.size;
                       const Value row = spread(builder.parameter({1, h.count}, positive()), {1, width});
                       const Value x = builder.parameter({h.tokens, width});
                       Value y = x * inverse_sqrt(group_sum(x * x, h.size) + 1) * builder.parameter({h.size});
                       y = y * builder.parameter({h.tokens, h.count}) * row;
                       builder.result(y + builder.parameter({width}));
                     }});
    table.push_back({fmt::format("move_columns/{}x{}x{}", h.tokens, h.count, h.size), [h](Builder& builder) {
                       const Values parts =
                           split_heads(builder.parameter({h.tokens, h.count * (h.size + 3)}), {2, h.size, 1});
                       builder.result(join_heads({repeat_heads(parts[1], h.size, 3), parts[0]}, h.count));
                     }});
  }
}

void add_broadcasts(Table& table) {
  for (const Shape& shape : {Shape{1, 7}, Shape{100, 1}, Shape{13, 64}, Shape{300, 7}, Shape{5, 2100}}) {
    table.push_back({fmt::format("pointwise/broadcast/{}x{}", shape[0], shape[1]), [shape](Builder& builder) {
                       const Value x = builder.parameter(shape, positive());
                       const Value row = builder.parameter({shape[1]}, positive());
                       const Value number = builder.parameter({}, positive());
                       builder.result((number + row * x) / row * number);
                       builder.set_seed(positive());  // The gradient of a number is one sum, which must not cancel.
                     }});
  }
  for (const DType dtype : kConstantTypes) {
    table.push_back({fmt::format("pointwise/{}_constants", format_as(dtype)), [dtype](Builder& builder) {
                       Value x = builder.parameter({7, 35});
                       for (const Shape& shape : {Shape{7, 35}, Shape{35}, Shape{}}) {
                         x = x * builder.constant(shape, dtype) + 1;
                       }
                       builder.result(x);
                     }});
  }
}

void add_formulas(Table& table, int64_t size) {
  const auto add = [&](std::string_view kind, void (*build)(Builder&, const Shape&)) {
    table.push_back({fmt::format("pointwise/{}/{}", kind, size), [=](Builder& builder) { build(builder, {size}); }});
  };
  add("several_outputs", [](Builder& builder, const Shape& shape) {
    const Value gate = silu(builder.parameter(shape));
    const Value gated = gate * builder.parameter(shape);
    builder.result(gated);
    builder.result(gate);
    builder.result(gate);
  });
  add("in_place", [](Builder& builder, const Shape& shape) {
    const Value x = builder.state(shape);
    const Value before = x * 2;
    accumulate(x, builder.input(shape));
    builder.result(before * x);
  });
  add("swap", [](Builder& builder, const Shape& shape) {
    const Values pair = {builder.state(shape), builder.state(shape)};
    Pointwise swap{.shape = shape};
    swap.results = {{swap.expression.input(1)}, {swap.expression.input(0)}};
    pair[0].graph->add_into(swap, pair, pair);
  });
  add("fill",
      [](Builder& builder, const Shape& shape) { fill(builder.slice(builder.state({shape[0] + 6}), 3, shape), 2.5); });
}

// Steps the parts of one weight, gradient, mean and variance that `parts` gives as first elements and sizes.
void step_parts(Builder& builder, int64_t size, const std::vector<std::pair<int64_t, int64_t>>& parts) {
  const Values wholes = {builder.state({size}), builder.state({size}), builder.state({size}),
                         builder.state({size}, positive())};
  const Values numbers = {builder.input({}, normal(0.01, 0.1)), builder.input({}, normal(0.1, 0.7)),
                          builder.input({}, normal(0.1, 2)), builder.input({}, normal(0.1, 5))};
  for (const auto& [first, count] : parts) {
    Values outputs;
    for (const Value whole : wholes) outputs.push_back(builder.slice(whole, first, {count}));
    Values inputs = outputs;
    inputs.insert(inputs.end(), numbers.begin(), numbers.end());
    const AdamW step{.beta1 = 0.9, .beta2 = 0.95, .epsilon = 0.05, .weight_decay = first == 0 ? 0.2F : 0};
    inputs[0].graph->add_into(step, inputs, outputs);
  }
}

}  // namespace

void add_element_cases(Table& table) {
  add_opcodes(table);
  add_extremes(table);
  add_large_formulas(table);
  add_broadcasts(table);
  add_head_formulas(table);
  for (const int64_t size : kSizes) add_formulas(table, size);
  for (const int64_t size : kSizes) {
    table.push_back(
        {fmt::format("adamw/{}", size), [size](Builder& builder) { step_parts(builder, size, {{0, size}}); }});
  }
  table.push_back({"adamw/slices", [](Builder& builder) { step_parts(builder, 1100, {{0, 3}, {3, 35}, {41, 1001}}); }});
}

}  // namespace treadle::cases
