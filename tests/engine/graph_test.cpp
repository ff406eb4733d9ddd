#include "graph/graph.h"

#include "core/random.h"
#include "graph/memory_plan.h"
#include "ops/adamw.h"
#include "ops/attention.h"
#include "ops/embedding.h"
#include "ops/head_loss.h"
#include "ops/matmul.h"
#include "ops/paged_cache.h"
#include "ops/pointwise.h"
#include "ops/rms_norm.h"
#include "ops/rope.h"
#include "ops/sum.h"
#include "support/files.h"

namespace treadle::test {
namespace {

std::vector<Lifetime> random_blocks(Random random) {
  std::vector<Lifetime> blocks(random.below(40, 0));
  for (uint64_t index = 0; Lifetime& block : blocks) {
    const Random own = random.stream(++index);
    block.bytes = static_cast<int64_t>(own.below(300, 0));
    block.first = static_cast<int64_t>(own.below(20, 1));
    block.last = block.first + static_cast<int64_t>(own.below(8, 2));
  }
  return blocks;
}

TEST(MemoryPlan, NeverOverlapsBlocksThatAreAliveTogether) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    const std::vector<Lifetime> blocks = random_blocks(Random(seed));
    const int64_t alignment = int64_t{1} << (seed % 7);
    const MemoryPlan plan = plan_memory(blocks, alignment);
    const auto end = [&](size_t i) { return plan.offsets[i] + blocks[i].bytes; };
    for (size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_EQ(plan.offsets[i] % alignment, 0) << "seed " << seed;
      ASSERT_LE(end(i), plan.bytes) << "seed " << seed;
      for (size_t j = 0; j < i; ++j) {
        const bool together = blocks[i].first <= blocks[j].last && blocks[j].first <= blocks[i].last;
        const bool overlap = std::max(plan.offsets[i], plan.offsets[j]) < std::min(end(i), end(j));
        ASSERT_FALSE(together && overlap) << "seed " << seed << ", blocks " << i << " and " << j;
      }
    }
  }
}

TEST(MemoryPlan, FitsAChainIntoTwoBlocks) {
  std::vector<Lifetime> chain(10);
  for (int64_t step = 0; step < std::ssize(chain); ++step) chain[step] = {100, step, step + 1};
  EXPECT_EQ(plan_memory(chain, 64).bytes, 2 * 128);
}

struct Mistake {
  Op op;
  Types inputs;
  std::string message;
};

TEST(Graph, RefusesWrongShapesNamingTheOperation) {
  const TensorType x = f32({5, 8});
  const TensorType number = f32({});
  const TensorType sequences = sequence_table_type(2);
  const std::vector<Mistake> mistakes = {
      {MatMul{}, {x, x}, "matmul: b is f32[5, 8], expected f32[8, 8]"},
      {MatMul{}, {f32({8}), x}, "matmul: a is f32[8], expected a matrix"},
      {MatMul{.transpose_b = true}, {x, x, x}, "matmul: the addend is f32[5, 8], expected f32[5, 5]"},
      {Pointwise{.shape = x.shape}, {f32({5})}, "pointwise: an input is f32[5], expected f32[8]"},
      {Pointwise{.shape = x.shape}, {i32({5, 8})}, "pointwise: an input is i32[5, 8]"},
      {Sum{.shape = {5}}, {x}, "sum: the result is f32[5], expected f32[8]"},
      {RmsNorm{}, {x, f32({5})}, "rms_norm: gain is f32[5], expected f32[8]"},
      {RopeTurns{}, {f32({5}), f32({2})}, "rope_turns: positions is f32[5], expected i32[5]"},
      {Rope{.head_dim = 4}, {x, f32({5, 6})}, "rope: cannot turn 6 elements in heads of 4"},
      {Embedding{}, {x, f32({3})}, "embedding: ids is f32[3], expected i32[3]"},
      {HeadLoss{}, {x, f32({9, 7}), i32({5})}, "head_loss: the head is f32[9, 7], expected f32[9, 8]"},
      {Attention{.heads = 4, .kv_heads = 3}, {x, x, x, sequences}, "attention: 4 query heads and 3 key-value heads"},
      {Attention{.heads = 4, .kv_heads = 2}, {x, x, x, sequences}, "attention: k is f32[5, 8], expected f32[5, 4]"},
      {CacheWrite{}, {x, x, sequences, i32({1, 1})}, "cache_write: the cache is f32[5, 8], expected f32[64, 8]"},
      {AdamW{}, {x, x, x, f32({8}), number, number, number, number}, "adamw: a weight, gradient or moment is f32[8]"},
  };
  for (const Mistake& mistake : mistakes) {
    Graph graph;
    Values inputs;
    for (const TensorType& type : mistake.inputs) inputs.push_back(graph.temporary(type));
    EXPECT_THAT([&] { trace(mistake.op, inputs); }, FailsWith(mistake.message));
  }
}

TEST(Graph, WritesOnlyToTensorsOfTheRightShape) {
  Graph graph;
  const Value x = graph.temporary(f32({3}));
  EXPECT_THAT([&] { store(x, x); }, FailsWith("pointwise: only a tensor can be written to"));
  EXPECT_THAT([&] { store(graph.tensor({.type = f32({4})}), x); }, FailsWith("the destination is f32[4]"));
}

}  // namespace
}  // namespace treadle::test
