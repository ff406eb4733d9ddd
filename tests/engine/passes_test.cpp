#include <gmock/gmock.h>

#include <algorithm>

#include "engine/outcomes.h"
#include "engine/random_graphs.h"
#include "engine/rewriting_backend.h"
#include "ops/embedding.h"
#include "ops/head_loss.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/rms_norm.h"
#include "passes/fusion.h"

namespace treadle::test {
namespace {

using testing::ElementsAre;

constexpr std::array kPolicies = {Recompute::kNothing, Recompute::kCheap, Recompute::kLayers};

// The reference reads all of a node's inputs before it writes, but kernels do not. They let a formula's output be one
// of its inputs and a product's output be its addend, and fusion must ask for no other overlap.
void expect_no_forbidden_overlap(const Graph& graph, const Node& node) {
  const bool formula = node.op.as<Pointwise>() != nullptr;
  for (const ValueId output : node.outputs) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool allowed = node.inputs[i] == output && (formula || (node.op.as<MatMul>() != nullptr && i == 2));
      EXPECT_TRUE(allowed || !graph.alias(node.inputs[i], output)) << node.op.name() << ", input " << i;
    }
    EXPECT_EQ(std::ranges::count_if(node.outputs, [&](ValueId other) { return graph.alias(other, output); }), 1);
  }
}

void expect_fusion_keeps_results(const cases::Case& test) {
  SCOPED_TRACE(test.name);
  RewritingBackend fusing([](Graph& graph) {
    fuse(graph);
    for (const Node& node : graph.nodes()) expect_no_forbidden_overlap(graph, node);
  });
  EXPECT_TRUE(passes(compare(test, on_reference(test), run(test, fusing), Precision::kF32)));
}

TEST(Fusion, KeepsTheResultsOfEveryCase) {
  RewritingBackend fusing(fuse);
  for (const auto& [test, expected] : solved_table()) {
    EXPECT_TRUE(passes(compare(test, expected, run(test, fusing), Precision::kF32)));
  }
}

TEST(Fusion, KeepsTheResultsOfRandomGraphsThatWriteOverlappingTensors) {
  for (const cases::Case& test : random_graphs_with_effects(2000)) expect_fusion_keeps_results(test);
}

TEST(Fusion, KeepsTheGradientsOfRandomGraphsUnderEveryPolicy) {
  for (cases::Case& test : random_differentiable_graphs(200)) {
    for (const Recompute policy : kPolicies) {
      test.recompute = policy;
      expect_fusion_keeps_results(test);
    }
  }
}

class Fused : public testing::Test {
 protected:
  // Each node's operation, with a "+" where it adds to a tensor or has an addend.
  std::vector<std::string> operations() const {
    Graph graph = builder.graph();
    fuse(graph);
    std::vector<std::string> names;
    for (const Node& node : graph.nodes()) {
      const bool adds = node.accumulates || (node.op.as<MatMul>() != nullptr && node.inputs.size() > 2);
      names.push_back(std::string(node.op.name()) + (adds ? "+" : ""));
    }
    return names;
  }

  std::vector<std::string> operations_with_gradients() {
    builder.add_gradients(Recompute::kNothing);
    return operations();
  }

  std::unique_ptr<Backend> backend = make_reference_backend();
  cases::Builder builder{*backend, Random(0)};
};

TEST_F(Fused, SwiGluIsOneNodeAndSoIsItsGradient) {
  const Value x = builder.input({5, 8});
  const Value gate = linear(x, builder.parameter({9, 8}));
  const Value up = linear(x, builder.parameter({9, 8}));
  builder.result(linear(silu(gate) * up, builder.constant({8, 9}, DType::kF32)));
  EXPECT_THAT(operations(), ElementsAre("matmul", "matmul", "pointwise", "matmul"));
  EXPECT_THAT(operations_with_gradients(),
              ElementsAre("matmul", "matmul", "pointwise", "matmul", "matmul", "pointwise", "matmul+", "matmul+"));
}

TEST_F(Fused, ResidualsAndBiasesAreEpilogues) {
  const Value x = builder.input({5, 8});
  const Value hidden = linear(x, builder.input({9, 8})) + builder.input({9});
  builder.result(x + linear(hidden, builder.input({8, 9})));
  EXPECT_THAT(operations(), ElementsAre("matmul+", "matmul+"));
}

TEST_F(Fused, TheLossAndItsGradientAreOneNode) {
  builder.result(head_loss(builder.input({5, 8}), builder.parameter({9, 8}), builder.ids(5, 0, 8)));
  EXPECT_THAT(operations_with_gradients(), ElementsAre("head_loss_gradient+"));
}

TEST_F(Fused, GradientsOfWeightsAccumulateInPlace) {
  const Value x = embedding(builder.parameter({9, 8}), builder.ids(5, 0, 8));
  const Value normed = rms_norm(x, builder.parameter({8}), 1);
  builder.result(linear(normed, builder.parameter({8, 8})));
  EXPECT_THAT(operations_with_gradients(), ElementsAre("embedding", "rms_norm", "matmul", "matmul", "matmul+",
                                                       "rms_norm_gradient+", "embedding_gradient+"));
}

TEST_F(Fused, WhatNoTensorNeedsIsRemoved) {
  const Value x = builder.input({8, 8});
  sigmoid(matmul(x, x));
  EXPECT_THAT(operations(), testing::IsEmpty());
}

TEST(Recomputation, ChangesNoBitOfAnyResult) {
  cases::Table table = random_differentiable_graphs(200);
  table.push_back(cases::matching("transformer/recompute_nothing").front());
  for (cases::Case& test : table) {
    const cases::Outcome expected = on_reference(test);
    for (const Recompute policy : {Recompute::kCheap, Recompute::kLayers}) {
      test.recompute = policy;
      EXPECT_EQ(compare(test, expected, on_reference(test), Precision::kF32).worst, "") << test.name;
    }
  }
}

TEST(Recomputation, NeedsLessMemoryUnderEachStrongerPolicy) {
  const auto working_bytes = [](Recompute policy) {
    RewritingBackend fusing(fuse);
    cases::Builder builder(fusing, Random(0));
    cases::matching("transformer/").front().build(builder);
    builder.add_gradients(policy);
    return fusing.compile(builder.graph())->working_bytes();
  };
  EXPECT_LT(working_bytes(Recompute::kCheap), working_bytes(Recompute::kNothing));
  EXPECT_LT(working_bytes(Recompute::kLayers), working_bytes(Recompute::kCheap));
}

}  // namespace
}  // namespace treadle::test
