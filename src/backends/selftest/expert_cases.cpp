#include <fmt/format.h>

#include <cmath>

#include "backends/selftest/batches.h"
#include "backends/selftest/table.h"
#include "ops/grouped_linear.h"
#include "ops/pointwise.h"

namespace treadle::cases {
namespace {

struct Choosing {
  int32_t tokens;
  int64_t padding;
  int64_t experts;
  int64_t chosen;

  // Such as "13+3x2of8", for 13 tokens and 3 of padding.
  std::string name() const { return fmt::format("{}+{}x{}of{}", tokens, padding, chosen, experts); }
  Shape logits() const { return {tokens + padding, experts}; }
  Value sequences(Builder& builder) const {
    return packed_batch(builder, tokens > 2 ? std::vector{tokens - 2, 2} : std::vector{tokens}, padding).sequences;
  }
};

void add_router_logits(Table& table) {
  for (const auto& [tokens, experts, width] :
       {std::array<int64_t, 3>{1, 256, 300}, {130, 7, 513}, {16, 17, 1}, {17, 17, 33}, {200, 70, 600}}) {
    // With no gradients, whose products are rounded, the float32 limit holds at every precision.
    table.push_back({fmt::format("router_logits/{}x{}x{}", tokens, experts, width), [=](Builder& builder) {
                       const Value x = builder.input({tokens, width});
                       builder.result(router_logits(x, builder.input({experts, width})));
                       builder.result(router_logits(x, builder.constant({experts, width}, DType::kBF16)));
                     }});
  }
}

// Rows are sorted, so each result also shows whether every token chose as it should.
void add_routes(Table& table, const Choosing& size, const Route& op) {
  const bool softmax = op.routing == Routing::kSoftmax;
  const auto name = [&](std::string_view kind) {
    return fmt::format("route/{}/{}{}/{}", kind, softmax ? "softmax" : "sigmoid", op.renormalise ? "_renormalised" : "",
                       size.name());
  };
  table.push_back({name("plain"), [=](Builder& builder) {
                     const Value logits = builder.parameter(size.logits(), normal(2));
                     const Value sequences = size.sequences(builder);
                     const Value bias = softmax ? Value{} : builder.input({size.experts});
                     const Routes routes = route(op, logits, sequences, bias);
                     builder.result(routes.weights);
                     builder.result(routes.load);
                   }});
  // Steering is not the gradient of any result, so that node is checked alone.
  table.push_back({name("ties_and_steering"), [=](Builder& builder) {
                     const Value logits = builder.input(size.logits(), on_grid(1, 1));
                     const Value steering = builder.input({size.experts}, softmax ? normal() : on_grid(1, 2));
                     const Routes routes = route(op, logits, size.sequences(builder), steering);
                     const Assignment& to = routes.assignment;
                     Values inputs = {logits, builder.input(routes.weights.type().shape), to.starts, to.rows};
                     if (softmax) inputs.push_back(steering);
                     builder.result(routes.weights);
                     builder.result(trace(RouteGradient{op}, inputs)[0], {.at_least = 1});
                   }});
}

struct Grouping {
  Choosing size;
  int64_t width;
  int64_t hidden;
  float skew = 0;  // The bias's deviation. From about 1, some experts get every token and others none.

  std::string name(std::string_view kind) const {
    return fmt::format("grouped_linear/{}/{}/{}x{}{}", kind, size.name(), width, hidden, skew > 0 ? "/skewed" : "");
  }
  Assignment assign(Builder& builder) const {
    const Value logits = builder.input(size.logits());
    const Value bias = builder.input({size.experts}, normal(skew));
    return route({size.chosen, Routing::kBiasedSigmoid}, logits, size.sequences(builder), bias).assignment;
  }
  Shape x() const { return {size.tokens + size.padding, width}; }
  Shape rows() const { return {x()[0] * size.chosen, hidden}; }
  Shape up() const { return {size.experts, hidden, width}; }
  Shape down() const { return {size.experts, width, hidden}; }
};

void add_groupings(Table& table) {
  for (const Grouping& g : {Grouping{{1, 0, 8, 2}, 70, 130},
                            {{1, 0, 1, 1}, 1, 1},
                            {{13, 3, 5, 5}, 33, 7},
                            {{50, 14, 8, 2}, 200, 65},
                            {{50, 0, 8, 3}, 17, 200, 1},
                            {{20, 1, 256, 8}, 9, 5},
                            {{7, 0, 3, 2}, 1030, 6},
                            {{1100, 5, 4, 1}, 13, 7, 100}}) {
    table.push_back({g.name("to_rows"), [g](Builder& builder) {
                       const Value x = builder.parameter(g.x());
                       const Values stacks = {builder.parameter(g.up()), builder.parameter(g.up())};
                       const Values ys = linear_to_rows(g.assign(builder), x, stacks);
                       builder.result(ys[0] - ys[1]);
                     }});
    table.push_back({g.name("to_tokens"), [g](Builder& builder) {
                       const Value x = builder.parameter(g.rows());
                       const Value stack = builder.parameter(g.down());
                       builder.result(linear_to_tokens(g.assign(builder), x, stack));
                     }});
  }
  const Grouping g{{13, 3, 8, 2}, 33, 7, 1};
  table.push_back({g.name("unused_result"), [g](Builder& builder) {
                     const Value x = builder.parameter(g.x());
                     const Values stacks = {builder.parameter(g.up()), builder.parameter(g.up())};
                     builder.result(linear_to_rows(g.assign(builder), x, stacks)[1]);
                   }});
  table.push_back({g.name("stored_gradient"), [g](Builder& builder) {
                     const Assignment to = g.assign(builder);
                     const Values inputs = {to.starts, to.tokens, builder.input(g.x()), builder.input(g.rows())};
                     builder.result(trace(StackGradient{.a_by_token = true}, inputs)[0]);
                   }});
}

// An expert's lines start a panel only where the widths are round.
void add_constant_stacks(Table& table, DType dtype) {
  for (const Grouping& g :
       {Grouping{{1, 0, 8, 2}, 128, 64}, {{1, 0, 8, 3}, 70, 130}, {{20, 4, 6, 2}, 5, 33}, {{3, 0, 3, 2}, 1030, 7}}) {
    table.push_back({g.name(format_as(dtype)), [g, dtype](Builder& builder) {
                       const Assignment to = g.assign(builder);
                       const Value up = builder.constant(g.up(), dtype);
                       const Value down = builder.constant(g.down(), dtype);
                       const Value rows = builder.input(g.rows());
                       builder.result(linear_to_rows(to, builder.parameter(g.x()), {up})[0]);
                       builder.result(linear_to_tokens(to, rows, down));
                       builder.result(trace(GroupedLinear{.stacks = 2, .to_tokens = true},
                                            {to.starts, to.tokens, to.rows, down, down, rows, rows})[0]);
                     }});
  }
}

void add_whole_mixtures(Table& table) {
  for (const Grouping& g : {Grouping{{1, 0, 4, 1}, 9, 5}, {{21, 3, 6, 2}, 24, 17}}) {
    for (const Recompute recompute : {Recompute::kCheap, Recompute::kLayers}) {
      const auto build = [g](Builder& builder) {
        const Fill small = normal(1 / std::sqrt(static_cast<float>(g.width)));
        builder.set_layer(0);
        const Value x = builder.parameter(g.x());
        const Value logits = router_logits(x, builder.parameter({g.size.experts, g.width}, small));
        const Routes routes = route({g.size.chosen, Routing::kSoftmax, false, 2}, logits, g.size.sequences(builder));
        const Values ys =
            linear_to_rows(routes.assignment, x, {builder.parameter(g.up(), small), builder.parameter(g.up(), small)});
        const Value hidden = silu(ys[0]) * ys[1] * routes.weights;
        builder.result(linear_to_tokens(routes.assignment, hidden, builder.parameter(g.down(), small)));
      };
      // Errors pass through two products in a row, and four on the way back.
      table.push_back({g.name(fmt::format("mixture_{}", format_as(recompute))), build, 3, recompute});
    }
  }
}

}  // namespace

void add_expert_cases(Table& table) {
  add_router_logits(table);
  for (const Choosing& size : {Choosing{1, 0, 1, 1}, {13, 3, 8, 2}, {5, 0, 17, 17}, {9, 2, 256, 8}}) {
    for (const Routing routing : {Routing::kSoftmax, Routing::kBiasedSigmoid}) {
      for (const bool renormalise : {false, true}) add_routes(table, size, {size.chosen, routing, renormalise, 2.5});
    }
  }
  // More choices than a GPU sorts in one group.
  add_routes(table, {70, 5, 9, 4}, {4});
  add_routes(table, {33, 1, 520, 3}, {3, Routing::kBiasedSigmoid});
  add_groupings(table);
  for (const DType dtype : kConstantTypes) add_constant_stacks(table, dtype);
  add_whole_mixtures(table);
}

}  // namespace treadle::cases
