// Arithmetic on arrays.
#if defined(TREADLE_SIMD_ARRAYS) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_SIMD_ARRAYS
#undef TREADLE_SIMD_ARRAYS
#else
#define TREADLE_SIMD_ARRAYS
#endif

#include "backends/cpu/simd/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {

inline void apply(Opcode opcode, const float* a, const float* b, float* out, int64_t count) {
  const auto unary = [=](auto function) HWY_ATTR {
    for_each_vector(count, [=](auto at) HWY_ATTR { at.store(function(at.load(a)), out); });
  };
  const auto binary = [=](auto function) HWY_ATTR {
    for_each_vector(count, [=](auto at) HWY_ATTR { at.store(function(at.load(a), at.load(b)), out); });
  };
  switch (opcode) {
    case Opcode::kAdd:
      return binary([](Floats x, Floats y) HWY_ATTR { return hn::Add(x, y); });
    case Opcode::kSubtract:
      return binary([](Floats x, Floats y) HWY_ATTR { return hn::Sub(x, y); });
    case Opcode::kMultiply:
      return binary([](Floats x, Floats y) HWY_ATTR { return hn::Mul(x, y); });
    case Opcode::kDivide:
      return binary([](Floats x, Floats y) HWY_ATTR { return hn::Div(x, y); });
    case Opcode::kMinimum:
      return binary([](Floats x, Floats y) HWY_ATTR { return hn::IfThenElse(hn::Lt(y, x), y, x); });
    case Opcode::kMaximum:
      return binary([](Floats x, Floats y) HWY_ATTR { return hn::IfThenElse(hn::Lt(x, y), y, x); });
    case Opcode::kLess:
      return binary([](Floats x, Floats y) HWY_ATTR { return hn::IfThenElseZero(hn::Lt(x, y), splat(1)); });
    case Opcode::kSigmoid:
      return unary([](Floats x) HWY_ATTR { return sigmoid(x); });
    case Opcode::kSqrt:
      return unary([](Floats x) HWY_ATTR { return hn::Sqrt(x); });
    case Opcode::kInverseSqrt:  // NaN of infinity, so that a norm whose squares overflow does not erase its row.
      return unary([](Floats x) HWY_ATTR { return hn::MulAdd(x, splat(0), hn::Div(splat(1), hn::Sqrt(x))); });
    case Opcode::kExp:
      return unary([](Floats x) HWY_ATTR {
        // exp() stops at 88, and the largest float is exp(88.72).
        const auto large = hn::Gt(x, splat(88));
        const Floats reduced = exp(hn::IfThenElse(large, hn::Min(hn::Sub(x, splat(1)), splat(88)), x));
        return hn::IfThenElse(large, hn::Mul(reduced, splat(std::numbers::e_v<float>)), reduced);
      });
    case Opcode::kSoftplus:
      return unary([](Floats x) HWY_ATTR { return softplus(x); });
    case Opcode::kTanh:
      return unary([](Floats x) HWY_ATTR { return tanh(x); });
    case Opcode::kNormalCdf:
      return unary([](Floats x) HWY_ATTR { return normal_cdf(x); });
    case Opcode::kGroupSum:
    case Opcode::kInput:
    case Opcode::kConstant:
      break;
  }
}

inline void sum_groups(const float* x, int64_t groups, int64_t size, float* sums) {
  for (int64_t group = 0; group < groups; ++group, x += size) {
    sums[group] = sum_vectors(size, [=](auto at, Floats sum) HWY_ATTR { return hn::Add(sum, at.load(x)); });
  }
}

inline void spread(const float* values, int64_t groups, int64_t size, float* out) {
  for (int64_t group = 0; group < groups; ++group, out += size) {
    for_each_vector(size, [out, value = splat(values[group])](auto at) HWY_ATTR { at.store(value, out); });
  }
}

inline void sum_products(const float* const* a, const float* const* b, int64_t pairs, float* out, int64_t count) {
  for_each_vector(count, [=](auto at) HWY_ATTR {
    Floats sum = splat(0);
    for (int64_t i = 0; i < pairs; ++i) sum = hn::MulAdd(at.load(a[i]), at.load(b[i]), sum);
    at.store(sum, out);
  });
}

inline void dot_rows(Matrix<const float> rows, const float* x, float scale, float* out) {
  for (int64_t row = 0; row < rows.rows; ++row) out[row] = scale * dot(rows.row(row), x, rows.columns);
}

inline void scale(const float* x, float factor, float* out, int64_t count) {
  for_each_vector(count, [=](auto at) HWY_ATTR { at.store(hn::Mul(at.load(x), splat(factor)), out); });
}

inline void copy_rows(Matrix<const float> from, Matrix<float> to) {
  const bool widens = to.columns > from.columns;
  for (int64_t row = 0; row < from.rows; ++row) {
    const float* in = from.row(row);
    float* out = to.row(row);
    for_each_vector(from.columns, [=](auto at) HWY_ATTR {
      widens ? store(at.load(in), out + at.index) : at.store(at.load(in), out);
    });
  }
}

inline void shorten(const float* x, ShortBlock* out, int64_t count) {
  const hn::ScalableTag<int16_t> narrow;
  // Magnitudes order as their bits do, with NaN above all.
  for (const float* end = x + count; x < end; x += ShortBlock::kSize, ++out) {
    Ints largest = hn::BitCast(kInts, splat(std::numeric_limits<float>::min() * 0x1p15F));
    HWY_UNROLL(16)
    for (int64_t i = 0; i < ShortBlock::kSize; i += kLanes)
      largest = hn::Max(largest, hn::BitCast(kInts, hn::Abs(load(x + i))));
    const Floats scale = hn::Mul(hn::BitCast(kFloats, hn::MaxOfLanes(kInts, largest)), splat(1.0F / 32767));
    const Floats factor = hn::Div(splat(1), scale);
    HWY_UNROLL(8)
    for (int64_t i = 0; i < ShortBlock::kSize; i += 2 * kLanes) {
      const Words codes = Int16::in_order(hn::Mul(load(x + i), factor), hn::Mul(load(x + i + kLanes), factor));
      hn::StoreU(hn::BitCast(narrow, codes), narrow, &out->codes[i]);
    }
    out->scale = hn::GetLane(scale);
  }
}

inline void lengthen(const ShortBlock* x, float* out, int64_t count) {
  const hn::Rebind<int16_t, decltype(kFloats)> narrow;
  for (const float* end = out + count; out < end; out += ShortBlock::kSize, ++x) {
    const Floats scale = splat(x->scale);
    for (int64_t i = 0; i < ShortBlock::kSize; i += kLanes) {
      store(hn::Mul(hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(narrow, &x->codes[i]))), scale), out + i);
    }
  }
}

inline void narrow_to_bf16(const float* x, uint16_t* out, int64_t count) {
  const hn::Rebind<hwy::bfloat16_t, decltype(kFloats)> narrow;
  const hn::RebindToUnsigned<decltype(narrow)> bits;
  for_each_vector(count,
                  [=](auto at) HWY_ATTR { at.store(hn::BitCast(bits, hn::DemoteTo(narrow, at.load(x))), bits, out); });
}

inline void scale_bf16(const uint16_t* x, float factor, float* out, int64_t count) {
  const hn::Rebind<uint16_t, decltype(kFloats)> bits;
  for_each_vector(count, [=](auto at) HWY_ATTR {
    const Floats wide = hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kWords, at.load(bits, x))));
    at.store(hn::Mul(wide, splat(factor)), out);
  });
}

inline Exponentials exponentiate(float* x, int64_t count, float floor) {
  const auto larger = [](Floats a, Floats b) HWY_ATTR { return hn::Max(a, b); };
  const auto include = [=](auto at, Floats most) HWY_ATTR { return hn::Max(most, at.padded(at.load(x), floor)); };
  const float largest = hn::ReduceMax(kFloats, fold_vectors(count, splat(floor), include, larger));
  Floats sum = splat(0);
  for_each_vector(count, [&sum, x, largest](auto at) HWY_ATTR {
    const Floats value = exp(hn::Sub(at.load(x), splat(largest)));
    at.store(value, x);
    sum = hn::Add(sum, at.padded(value, 0));
  });
  return {largest, hn::ReduceSum(kFloats, sum)};
}

}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
