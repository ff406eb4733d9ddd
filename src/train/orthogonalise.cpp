#include "train/orthogonalise.h"

#include <array>

#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/sum.h"

namespace treadle {
namespace {

// Takes each singular value s to a s + b s³ + c s⁵.
struct Quintic {
  float a;
  float b;
  float c;
};

// Each is the quintic nearest to 1 over what the one before leaves, with a margin of 1% for rounding. Together they
// take [0.007, 1] into [0.56, 1.44]. In half-minute runs, reaching small values mattered more than landing near 1.
constexpr std::array<Quintic, 3> kSteps = {
    {{7.6418F, -21.4910F, 15.4816F}, {3.9700F, -3.2206F, 0.6766F}, {2.9334F, -2.1569F, 0.4584F}}};

}  // namespace

Value orthogonalise(Value x) {
  const bool tall = x.rows() > x.columns();  // The Gram matrix is taken on the shorter side.
  const auto gram_of = [&](Value y) { return matmul(y, y, {.transpose_a = tall, .transpose_b = !tall}); };
  // The Gram matrix's norm bounds the largest singular value more tightly than x's own, and so lifts the small ones.
  Value gram = gram_of(x);
  const Value bound = sqrt(sum_of_squares(gram)) + 1e-18F;
  gram = gram / bound;
  x = x / sqrt(bound);
  for (const auto [a, b, c] : kSteps) {
    const Value mix = trace(MatMul{.scale = c, .addend_scale = b}, {gram, gram, gram})[0];
    x = trace(MatMul{.addend_scale = a}, tall ? Values{x, mix, x} : Values{mix, x, x})[0];
    gram = gram_of(x);  // The last is dead code.
  }
  return x;
}

}  // namespace treadle
