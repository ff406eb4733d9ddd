// Vector types, loops over any length, and the elementary functions.
#if defined(TREADLE_SIMD_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_SIMD_VECTORS
#undef TREADLE_SIMD_VECTORS
#else
#define TREADLE_SIMD_VECTORS
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "backends/cpu/simd/simd.h"
#include "core/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<int32_t> kInts;
inline constexpr hn::ScalableTag<Word> kWords;
using Floats = hn::Vec<decltype(kFloats)>;
using Ints = hn::Vec<decltype(kInts)>;
using Words = hn::Vec<decltype(kWords)>;

inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
inline constexpr int kTileVectors = HWY_ARCH_X86 && kLanes < 16 ? 2 : 4;
inline constexpr int64_t kPanelColumns = kTileVectors * kLanes;
inline constexpr int64_t kLineFloats = 16;  // In a cache line.

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Floats value, float* to) { hn::StoreU(value, kFloats, to); }

// One vector's place in a loop. The last may be a part, whose missing lanes load as zeros and are not stored.
template <bool kWhole>
struct Place {
  int64_t index;
  int64_t count;

  template <class Tag>
  HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* array) const {
    return kWhole ? hn::LoadU(tag, array + index) : hn::LoadN(tag, array + index, count);
  }
  template <class Tag>
  HWY_INLINE void store(hn::Vec<Tag> value, Tag tag, hn::TFromD<Tag>* array) const {
    kWhole ? hn::StoreU(value, tag, array + index) : hn::StoreN(value, tag, array + index, count);
  }
  HWY_INLINE Floats load(const float* array) const { return load(kFloats, array); }
  HWY_INLINE void store(Floats value, float* array) const { store(value, kFloats, array); }
  // With `filler` in the missing lanes.
  HWY_INLINE Floats padded(Floats value, float filler) const {
    return kWhole ? value : hn::IfThenElse(hn::FirstN(kFloats, count), value, splat(filler));
  }
};

template <class Body>
HWY_INLINE void for_each_vector(int64_t count, Body body) {
  int64_t index = 0;
  HWY_UNROLL(2)
  for (; index + kLanes <= count; index += kLanes) body(Place<true>{index, kLanes});
  if (index < count) body(Place<false>{index, count - index});
}

// Folds with `total = body(place, total)` in four chains, which hides the latency, and joins those with `join`.
template <class Body, class Join>
HWY_INLINE Floats fold_vectors(int64_t count, Floats start, Body body, Join join) {
  Floats totals[4] = {start, start, start, start};
  int64_t index = 0;
  for (; index + 4 * kLanes <= count; index += 4 * kLanes) {
    HWY_UNROLL(4)
    for (int chain = 0; chain < 4; ++chain) totals[chain] = body(Place<true>{index + chain * kLanes}, totals[chain]);
  }
  Floats total = join(join(totals[0], totals[1]), join(totals[2], totals[3]));
  for (; index + kLanes <= count; index += kLanes) total = body(Place<true>{index, kLanes}, total);
  return index < count ? body(Place<false>{index, count - index}, total) : total;
}

template <class Body>
HWY_INLINE float sum_vectors(int64_t count, Body body) {
  const auto add = [](Floats a, Floats b) HWY_ATTR { return hn::Add(a, b); };
  return hn::ReduceSum(kFloats, fold_vectors(count, splat(0), body, add));
}

template <class Tag>
HWY_INLINE hn::Vec128<float> add_blocks(Tag /*tag*/, hn::Vec<Tag> blocks) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return blocks;
  } else {
    const hn::Half<Tag> half;
    return add_blocks(half, hn::Add(hn::LowerHalf(half, blocks), hn::UpperHalf(half, blocks)));
  }
}

// The sum of each one's lanes, for a third of the cost of four sums.
HWY_INLINE std::array<float, 4> sum_four(Floats a, Floats b, Floats c, Floats d) {
  const auto fold = [](Floats x, Floats y) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(kFloats, x, y), hn::InterleaveUpper(kFloats, x, y));
  };
  std::array<float, 4> sums;
  hn::StoreU(add_blocks(kFloats, fold(fold(a, c), fold(b, d))), hn::Full128<float>(), sums.data());
  return sums;
}

HWY_INLINE float dot(const float* a, const float* b, int64_t count) {
  return sum_vectors(count, [=](auto at, Floats sum) HWY_ATTR { return hn::MulAdd(at.load(a), at.load(b), sum); });
}

// For x up to 88, within 3e-7 relative; zero below -87, where float32 ends. NaN stays NaN.
// x = n ln 2 + r with |r| <= 0.35, and exp(r) is its Taylor series.
HWY_INLINE Floats exp(Floats x) {
  // Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits; the 127 is the exponent's bias.
  const Floats shifter = splat(0x1.8p23F + 127);
  const Floats shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), shifter);
  const Floats n = hn::Sub(shifted, shifter);
  constexpr float kLn2High = 0x1.63p-1F;  // Few bits, so that n times it is exact.
  const Floats r = hn::NegMulAdd(n, splat(std::numbers::ln2 - kLn2High), hn::NegMulAdd(n, splat(kLn2High), x));
  Floats series = splat(1.0F / 720);
  HWY_UNROLL(6)
  for (const float coefficient : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = hn::MulAdd(series, r, splat(coefficient));
  }
  const Floats power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kWords, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87)), hn::Mul(series, power));
}

HWY_INLINE Floats sigmoid(Floats x) {
  const Floats small = exp(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfNegativeThenElse(x, small, splat(1)), hn::Add(splat(1), small));
}

// Near zero (1 - e) / (1 + e) cancels, and the series takes over.
HWY_INLINE Floats tanh(Floats x) {
  const Floats e = exp(hn::Mul(hn::Abs(x), splat(-2)));
  const Floats far = hn::CopySignToAbs(hn::Div(hn::Sub(splat(1), e), hn::Add(splat(1), e)), x);
  const Floats square = hn::Mul(x, x);
  Floats series = splat(62.0F / 2835);
  HWY_UNROLL(4)
  for (const float coefficient : {-17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F}) {
    series = hn::MulAdd(series, square, splat(coefficient));
  }
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.3F)), hn::Mul(series, x), far);
}

// log(1 + e) = 2 atanh(s) with s = e / (2 + e), which is at most a third.
HWY_INLINE Floats softplus(Floats x) {
  const Floats e = exp(hn::Neg(hn::Abs(x)));
  const Floats s = hn::Div(e, hn::Add(e, splat(2)));
  const Floats square = hn::Mul(s, s);
  Floats series = splat(2.0F / 13);
  HWY_UNROLL(6)
  for (const float odd : {11.0F, 9.0F, 7.0F, 5.0F, 3.0F, 1.0F}) series = hn::MulAdd(series, square, splat(2 / odd));
  return hn::MulAdd(series, s, hn::ZeroIfNegative(x));
}

// Abramowitz and Stegun's formula 26.2.17, within 1e-7.
HWY_INLINE Floats normal_cdf(Floats x) {
  const Floats t = hn::Div(splat(1), hn::MulAdd(hn::Abs(x), splat(0.2316419F), splat(1)));
  Floats series = splat(1.330274429F);
  HWY_UNROLL(5)
  for (const float coefficient : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F, 0.0F}) {
    series = hn::MulAdd(series, t, splat(coefficient));
  }
  const Floats bell = exp(hn::Mul(hn::Mul(x, x), splat(-0.5F)));
  const Floats tail = hn::Mul(hn::Mul(series, bell), splat(std::numbers::inv_sqrtpi / std::numbers::sqrt2));
  return hn::IfNegativeThenElse(x, tail, hn::Sub(splat(1), tail));
}

}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
