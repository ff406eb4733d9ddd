// A kernel turns one node into steps. There is no fallback to an operation's reference.
#pragma once

#include <utility>

#include "backends/cpu/plan.h"
#include "ops/operations.h"

namespace treadle::cpu {

void add_kernel(Plan& plan, const Node& node);

void add_steps(Plan& plan, const Node& node, const AdamW& op);
void add_steps(Plan& plan, const Node& node, const Attention& op);
void add_steps(Plan& plan, const Node& node, const AttentionGradient& op);
void add_steps(Plan& plan, const Node& node, const CacheWrite& op);
void add_steps(Plan& plan, const Node& node, const Embedding& op);
void add_steps(Plan& plan, const Node& node, const EmbeddingGradient& op);
void add_steps(Plan& plan, const Node& node, const GroupedLinear& op);
void add_steps(Plan& plan, const Node& node, const HeadLoss& op);
void add_steps(Plan& plan, const Node& node, const HeadLossGradient& op);
void add_steps(Plan& plan, const Node& node, const HeadwiseMatMul& op);
void add_steps(Plan& plan, const Node& node, const MatMul& op);
void add_steps(Plan& plan, const Node& node, const MoveColumns& op);
void add_steps(Plan& plan, const Node& node, const Pointwise& op);
void add_steps(Plan& plan, const Node& node, const RmsNorm& op);
void add_steps(Plan& plan, const Node& node, const RmsNormGradient& op);
void add_steps(Plan& plan, const Node& node, const Rope& op);
void add_steps(Plan& plan, const Node& node, const RopeTurns& op);
void add_steps(Plan& plan, const Node& node, const Route& op);
void add_steps(Plan& plan, const Node& node, const RouteGradient& op);
void add_steps(Plan& plan, const Node& node, const RouterLogits& op);
void add_steps(Plan& plan, const Node& node, const Sample& op);
void add_steps(Plan& plan, const Node& node, const Scan& op);
void add_steps(Plan& plan, const Node& node, const ScanGradient& op);
void add_steps(Plan& plan, const Node& node, const ShortConvolution& op);
void add_steps(Plan& plan, const Node& node, const StackGradient& op);
void add_steps(Plan& plan, const Node& node, const Sum& op);
void add_steps(Plan& plan, const Node& node, const TapsGradient& op);

// For profiles: "<name> [<rows> x <columns>]".
std::string kernel_name(std::string_view name, int64_t rows, int64_t columns);

// Adds a step that sums the rows of `partials` in order, into `total` or onto it.
void add_ordered_sum(Plan& plan, Ref<float> partials, Ref<float> total, bool accumulate);

// A product's right operand, which is packed once if it is a constant.
class RightRef {
 public:
  // A quantized weight stays so, unless its first product needs it transposed. `rows` is how many a task may multiply
  // by it, or kNeverBytes for a left operand that cannot be in bytes.
  static constexpr int64_t kNeverBytes = -1;
  RightRef(Plan& plan, ValueId id, bool lines_are_rows, int64_t rows = 0);

  const Region* region() const { return stored_.region; }
  bool is_packed() const { return (in_bytes_ || (packed_ && !crosswise_)) && !recoded_; }
  // Whether a product's columns must start at a panel of it.
  bool has_panels() const { return (packed_ || coded_) && !crosswise_; }
  // How a left operand with these rows is packed for it.
  Packed left_form(int64_t rows, int64_t depth) const;
  Right operator*() const { return from_depth(0); }
  Right from_depth(int64_t first) const;

 private:
  const Products* products_;
  Ref<float> stored_;
  bool lines_are_rows_;
  std::optional<Packed> packed_;
  std::optional<CodedMatrix> coded_;
  bool crosswise_ = false;
  bool in_bytes_ = false;
  bool recoded_ = false;
};

// Hands out a task's scratch memory. With none, it only counts, so one function can both size and carve it.
class Scratch {
 public:
  explicit Scratch(std::byte* memory = nullptr) : memory_(memory) {}

  template <class T = float>
  T* take(int64_t count) {
    const int64_t offset = std::exchange(used_, used_ + round_up(count * int64_t{sizeof(T)}, 64));
    return memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + offset);
  }
  Matrix<float> matrix(int64_t rows, int64_t columns) { return {take(rows * columns), rows, columns}; }
  int64_t used() const { return used_; }

 private:
  std::byte* memory_;
  int64_t used_ = 0;
};

}  // namespace treadle::cpu
