// The one recurrence of RWKV-7, Kimi Delta Attention and Gated DeltaNet. Each head has a matrix S [key_dim, value_dim]:
//
//   S_t = diag(exp g_t) S_{t-1} + b_t (S_{t-1}ᵀ a_t)ᵀ + k_t v_tᵀ
//   o_t = S_tᵀ q_t
#pragma once

#include "graph/graph.h"
#include "ops/sequence.h"

namespace treadle {

// The backward pass starts again from a saved S every this many tokens.
inline constexpr int64_t kScanChunk = 16;

// Inputs:  sequences; v [tokens, heads * value_dim]; q, k, g <= 0, a and b, each [tokens, heads * key_dim]; and if
//          `has_start`, the S that every sequence starts from instead of zero, [heads, key_dim, value_dim].
// Outputs: o, like v, with zeros for padding; and the checkpoints [⌈tokens / kScanChunk⌉, heads * key_dim * value_dim].
//
// Sequences are cut into chunks from their own starts. A chunk that starts at token t, and is not its sequence's first,
// has its S in row t / kScanChunk of the checkpoints. The other rows mean nothing.
//
// A last input, the state [slots, heads * key_dim * value_dim], may carry S from run to run. It then takes the
// checkpoints' place as the second output. A sequence at position 0 ignores what its slot holds.
struct Scan {
  static constexpr std::string_view kName = "scan";

  enum Input : uint8_t { kSequences, kV, kQ, kK, kG, kA, kB };

  int64_t heads;
  bool has_b;  // Or else b is k, as in the delta rule, and not an input. That saves a quarter of the arithmetic.
  bool has_start = false;

  // The inputs before the start, and those before the state.
  size_t operand_count() const { return has_b ? kB + 1 : kB; }
  size_t input_count() const { return operand_count() + (has_start ? 1 : 0); }

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;
};

// Inputs: the scan's, the checkpoints, and the gradient of o. Outputs: the gradients of the inputs after `sequences`.
struct ScanGradient {
  static constexpr std::string_view kName = "scan_gradient";

  Scan forward;

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

struct ScanOperands {
  Value q;
  Value k;
  Value v;
  Value g;
  Value a;
  Value b;      // None where it is k.
  Value start;  // None for zero.
};

// `state` may be none.
Value scan(int64_t heads, const ScanOperands& operands, Value sequences, Value state = {});

}  // namespace treadle
