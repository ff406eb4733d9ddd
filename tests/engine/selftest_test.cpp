#include "backends/selftest.h"

#include <cmath>
#include <set>

#include "core/input_file.h"
#include "engine/outcomes.h"
#include "engine/rewriting_backend.h"
#include "ops/attention.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "support/files.h"

namespace treadle::test {
namespace {

using testing::HasSubstr;

std::vector<Node> nodes_of_the_table() {
  const auto backend = make_reference_backend();
  std::vector<Node> nodes;
  for (const cases::Case& test : cases::matching("")) {
    cases::Builder builder(*backend, Random(0));
    test.build(builder);
    if (!builder.trainables().empty()) builder.add_gradients(test.recompute);
    nodes.insert(nodes.end(), builder.graph().nodes().begin(), builder.graph().nodes().end());
  }
  return nodes;
}

// Read from the headers, so that a new operation needs cases before this suite passes again.
std::set<std::string> declared_operations() {
  constexpr std::string_view kMarker = "kName = \"";
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(Path(TREADLE_SOURCE_DIR) / "src" / "ops")) {
    const std::string text = read_file(entry.path());
    for (size_t at = text.find(kMarker); at != std::string::npos; at = text.find(kMarker, at)) {
      at += kMarker.size();
      names.insert(text.substr(at, text.find('"', at) - at));
    }
  }
  return names;
}

TEST(Table, HasEveryOperationAndOpcode) {
  std::set<std::string> operations;
  std::set<Opcode> opcodes;
  for (const Node& node : nodes_of_the_table()) {
    operations.emplace(node.op.name());
    if (const auto* op = node.op.as<Pointwise>()) {
      for (const Instruction& instruction : op->expression.instructions()) opcodes.insert(instruction.opcode);
    }
  }
  EXPECT_EQ(operations, declared_operations());
  EXPECT_EQ(opcodes.size(), static_cast<size_t>(Opcode::kGroupSum) + 1);
}

TEST(Table, NamesEachCaseOnce) {
  std::set<std::string> names;
  for (const cases::Case& test : cases::matching("")) EXPECT_TRUE(names.insert(test.name).second) << test.name;
}

// Two results that are both NaN agree, so a case that went wrong in that way would check nothing.
TEST(Table, ExpectsFiniteNumbersUnlessACaseIsAboutNan) {
  for (const auto& [test, expected] : solved_table()) {
    const bool finite = std::ranges::all_of(expected.readings, [](const cases::Reading& reading) {
      return std::ranges::all_of(reading.values, [](float value) { return std::isfinite(value); });
    });
    EXPECT_EQ(finite, !test.name.contains("/nan/")) << test.name;
  }
}

TEST(Selftest, RunsTheCasesThatMatchAFilter) {
  const auto backend = make_reference_backend();
  const std::vector<CaseReport> reports = selftest(*backend, "rms_norm/");
  ASSERT_FALSE(reports.empty());
  for (const CaseReport& report : reports) {
    EXPECT_THAT(report.name, HasSubstr("rms_norm/"));
    EXPECT_EQ(report.error, 0);
  }
  EXPECT_THAT([&] { selftest(*backend, "pooling"); }, FailsWith("no case has \"pooling\""));
}

// Expects each case that `filter` matches to fail, under the widest limits, once `spoil` has seen every node.
void expect_caught(std::string_view filter, const std::function<void(Graph&, Node&)>& spoil) {
  RewritingBackend backend(
      [&](Graph& graph) {
        for (Node& node : graph.nodes()) spoil(graph, node);
      },
      Precision::kBF16);
  for (const CaseReport& report : selftest(backend, filter)) {
    EXPECT_FALSE(passes(report));
    EXPECT_THAT(report.worst, HasSubstr("expected"));
  }
}

struct ProductWithoutItsLastTerm {
  static constexpr std::string_view kName = MatMul::kName;

  MatMul whole;

  Types infer(const Types& inputs) const { return whole.infer(inputs); }
  void reference(Inputs inputs, Outputs outputs) const {
    std::vector<Matrix<const double>> shortened(inputs.begin(), inputs.end());
    --(whole.transpose_a ? shortened[0].rows : shortened[0].columns);
    whole.reference(shortened, outputs);
  }
};

TEST(Selftest, CatchesOneMissingTermInTheDeepestProducts) {
  const auto spoil = [](Graph& graph, Node& node) {
    const auto* op = node.op.as<MatMul>();
    if (op != nullptr && graph[node.inputs[0]].type.shape[op->transpose_a ? 0 : 1] == 2100) {
      node.op = ProductWithoutItsLastTerm{*op};
    }
  };
  for (const char* sizes : {"3x7x2100", "13x33x2100"}) expect_caught(sizes, spoil);
}

TEST(Selftest, CatchesAWindowThatIsOffByOne) {
  expect_caught("/window64", [](Graph&, Node& node) {
    if (const auto* op = node.op.as<Attention>()) {
      Attention wider = *op;
      ++wider.window;
      node.op = wider;
    }
  });
}

TEST(Selftest, CatchesAGradientThatIsStoredInsteadOfAdded) {
  expect_caught("head_loss/plain", [](Graph&, Node& node) {
    if (const auto* op = node.op.as<Pointwise>(); op != nullptr && op->is_sum()) {
      Pointwise copy = *op;
      copy.results = {{copy.expression.input(1)}};
      node.op = copy;
    }
  });
}

TEST(Selftest, CatchesAResultThatIsNotWrittenEvenIfItIsZero) {
  RewritingBackend idle([](Graph& graph) { graph.nodes().clear(); });
  EXPECT_EQ(selftest(idle, "head_loss/all_ignored").at(0).error, INFINITY);
}

TEST(Selftest, CatchesAWritePastTheEndOfAResult) {
  RewritingBackend overrunning([](Graph& graph) {
    const Tensor result = *graph[graph.nodes().back().outputs[0]].tensor;
    fill(graph.tensor({result.buffer, result.type.bytes(), f32({})}), 0);
  });
  const CaseReport report = selftest(overrunning, "pointwise/sqrt").at(0);
  EXPECT_FALSE(passes(report));
  EXPECT_THAT(report.worst, HasSubstr("the memory after result 0"));
}

}  // namespace
}  // namespace treadle::test
