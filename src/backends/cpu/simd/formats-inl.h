// The number formats of products: how floats become words, and how words multiply.
#if defined(TREADLE_SIMD_FORMATS) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_SIMD_FORMATS
#undef TREADLE_SIMD_FORMATS
#else
#define TREADLE_SIMD_FORMATS
#endif

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {

// Stops the compiler from hoisting, merging or retyping what made `value`.
template <class Vector>
HWY_INLINE void pin([[maybe_unused]] Vector& value) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(value.raw));
#elif HWY_ARCH_ARM_A64
  asm volatile("" : "+w"(value.raw));
#endif
}

// Each format has:
//   in_order(a, b)      the words for 2 * kLanes consecutive numbers of one line
//   side_by_side(a, b)  a word for each of kLanes lines, from two consecutive numbers of each
//   number(words, i)    number i of each word
struct Float32 {
  static constexpr int64_t kStepDepth = 1;
  static constexpr bool kScaled = false;
  using Sum = Floats;

  static HWY_INLINE Words in_order(Floats a, Floats /*none*/) { return hn::BitCast(kWords, a); }
  static HWY_INLINE Words side_by_side(Floats a, Floats /*none*/) { return hn::BitCast(kWords, a); }
  static HWY_INLINE Floats number(Words words, int /*only*/) { return hn::BitCast(kFloats, words); }
  static HWY_INLINE Sum multiply_add(Words a, Words b, Sum sum) {
    return hn::MulAdd(hn::BitCast(kFloats, a), hn::BitCast(kFloats, b), sum);
  }
  static HWY_INLINE Floats value(Sum sum) { return sum; }
};

struct BFloat16 {
  static constexpr int64_t kStepDepth = 2;
  static constexpr bool kScaled = false;
  static constexpr hn::ScalableTag<hwy::bfloat16_t> kHalves{};
  using Sum = Floats;

  static HWY_INLINE Words in_order(Floats a, Floats b) {
    return hn::BitCast(kWords, hn::OrderedDemote2To(kHalves, a, b));
  }
  static HWY_INLINE Words side_by_side(Floats a, Floats b) {
    const hn::Rebind<hwy::bfloat16_t, decltype(kFloats)> narrow;
    const hn::RebindToUnsigned<decltype(narrow)> bits;
    const Words low = hn::PromoteTo(kWords, hn::BitCast(bits, hn::DemoteTo(narrow, a)));
    return hn::Or(low, hn::ShiftLeft<16>(hn::PromoteTo(kWords, hn::BitCast(bits, hn::DemoteTo(narrow, b)))));
  }
  static HWY_INLINE Floats number(Words words, int i) {
    return hn::BitCast(kFloats, i == 0 ? hn::ShiftLeft<16>(words) : hn::And(words, hn::Set(kWords, 0xFFFF0000)));
  }
  static HWY_INLINE Sum multiply_add(Words a, Words b, Sum sum) {
#if HWY_NATIVE_DOT_BF16
    Sum unused = sum;
    return hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(kHalves, a), hn::BitCast(kHalves, b), sum, unused);
#else
    return hn::MulAdd(number(a, 1), number(b, 1), hn::MulAdd(number(a, 0), number(b, 0), sum));
#endif
  }
  static HWY_INLINE Floats value(Sum sum) { return sum; }
};

// Each line is scaled to a Euclidean norm of just under 2^15 and rounded. No element can then pass 16 bits, and by
// Cauchy-Schwarz no dot product can pass 32. In a line of 1,024 the rounding error is 3e-4 of the norm, a sixth of
// bf16's, and every x86 processor multiplies 16-bit integers about twice as fast as floats.
struct Int16 {
  static constexpr int64_t kStepDepth = 2;
  static constexpr bool kScaled = true;
  static constexpr hn::ScalableTag<int16_t> kHalves{};
  using Sum = Ints;

  // What one unit is worth in a line with this sum of squares. The floor covers squares that underflowed.
  static HWY_INLINE Floats unit(Floats squares) {
    constexpr float kFloor = 2 * kMaxSteps * std::numeric_limits<float>::min();
    return hn::Mul(hn::Sqrt(hn::Add(squares, splat(kFloor))), splat(1.0F / 32760));
  }
  static HWY_INLINE Words in_order(Floats a, Floats b) {
    return hn::BitCast(kWords, hn::OrderedDemote2To(kHalves, rounded(a), rounded(b)));
  }
  static HWY_INLINE Words side_by_side(Floats a, Floats b) {
    const auto high = hn::BitCast(kHalves, hn::ShiftLeft<16>(rounded(b)));
    return hn::BitCast(kWords, hn::OddEven(high, hn::BitCast(kHalves, rounded(a))));
  }
  static HWY_INLINE Floats number(Words words, int i) {
    return hn::ConvertTo(kFloats, hn::ShiftRight<16>(hn::BitCast(kInts, i == 0 ? hn::ShiftLeft<16>(words) : words)));
  }
  static HWY_INLINE Sum multiply_add(Words a, Words b, Sum sum) {
#if HWY_ARCH_X86
    Sum unused = sum;
    return hn::ReorderWidenMulAccumulate(kInts, hn::BitCast(kHalves, a), hn::BitCast(kHalves, b), sum, unused);
#else
    return hn::Add(sum, hn::WidenMulPairwiseAdd(kInts, hn::BitCast(kHalves, a), hn::BitCast(kHalves, b)));
#endif
  }
  static HWY_INLINE Floats value(Sum sum) { return hn::ConvertTo(kFloats, sum); }

 private:
  // Highway's NearestInt also guards against overflow, which the scaling has ruled out.
  static HWY_INLINE Ints rounded(Floats x) {
    const Floats shifter = splat(0x1.8p23F);
    return hn::Sub(hn::BitCast(kInts, hn::Add(x, shifter)), hn::BitCast(kInts, shifter));
  }
};

}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
