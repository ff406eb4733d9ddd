// Compiles the vector routines for each instruction set, and finds those that this processor runs.
#include "backends/cpu/simd/simd.h"

// Every target costs build time. Those left out add nothing that the routines use, or have vectors of no fixed size.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_NEON | HWY_ALL_SVE)

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/simd.cpp"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include "backends/cpu/simd/arrays-inl.h"
#include "backends/cpu/simd/cache-inl.h"
#include "backends/cpu/simd/coded-inl.h"
#include "backends/cpu/simd/layers-inl.h"
#include "backends/cpu/simd/multiply-inl.h"
#include "backends/cpu/simd/pack-inl.h"
#include "backends/cpu/simd/scan_gradient-inl.h"
#include "backends/cpu/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {
namespace {

template <class Format>
ProductRoutines product_routines() {
  return {Format::kStepDepth,         pack_left_rows<Format>, pack_left_columns<Format>, pack_right_rows<Format>,
          pack_right_columns<Format>, unpack_right<Format>,   multiply<Format>,          spin<Format>};
}

Simd routines() {
  return {.lanes = kLanes,
          .panel_columns = kPanelColumns,
          .strip_lines = kStripLines,
          .products = {product_routines<Float32>(), product_routines<BFloat16>(), product_routines<Int16>()},
          .coded = coded_routines(std::make_index_sequence<kQuantizedTypes>()),
          .round_to_bytes = round_to_bytes<false>,
          .recoding = {round_to_bytes<true>, recode_strip, multiply_coded<code_form(kRecodedType), true>},
          .spin_bytes = spin<SmallCodes>,
          .scans = {scan_routines<false>(), scan_routines<true>()},
          .apply = apply,
          .sum_groups = sum_groups,
          .spread = spread,
          .sum_products = sum_products,
          .dot = [](const float* a, const float* b, int64_t count) HWY_ATTR { return dot(a, b, count); },
          .dot_rows = dot_rows,
          .scale = scale,
          .copy_rows = copy_rows,
          .narrow_to_bf16 = narrow_to_bf16,
          .scale_bf16 = scale_bf16,
          .shorten = shorten,
          .lengthen = lengthen,
          .exponentiate = exponentiate,
          .rms_norm = rms_norm,
          .rms_norm_gradient = rms_norm_gradient,
          .rope = rope,
          .adamw = adamw,
          .softmax_tile = softmax_tile,
          .softmax_gradient_tile = softmax_gradient_tile,
          .caches = {cache_routines<FloatCache>(), cache_routines<HalfCache>()}};
}

}  // namespace
}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::cpu {

std::vector<Simd> supported_simd() {
  struct Target {
    int64_t bit;
    std::string_view name;
    Precision fastest;
    Simd (*routines)();  // Null where it was not compiled.
  };
  const Target targets[] = {
#if HWY_ARCH_X86
      // Highway offers this one only on AMD, whose bf16 dot product is as fast as its int16 one and needs no scales.
      {HWY_AVX3_ZEN4, "avx512-bf16", Precision::kBF16, HWY_CHOOSE_AVX3_ZEN4(routines)},
      {HWY_AVX3_DL, "avx512-vnni", Precision::kInt16, HWY_CHOOSE_AVX3_DL(routines)},
      {HWY_AVX3, "avx512", Precision::kInt16, HWY_CHOOSE_AVX3(routines)},
      {HWY_AVX2, "avx2", Precision::kInt16, HWY_CHOOSE_AVX2(routines)},
      {HWY_SSE2, "sse2", Precision::kInt16, HWY_CHOOSE_SSE2(routines)},
#else
      // Whether bf16 is faster than float32 on Arm depends on the core.
      {HWY_NEON_BF16, "neon-bf16", Precision::kF32, HWY_CHOOSE_NEON_BF16(routines)},
      {HWY_NEON_WITHOUT_AES, "neon", Precision::kF32, HWY_CHOOSE_NEON_WITHOUT_AES(routines)},
#endif
  };
  std::vector<Simd> supported;
  for (const Target& target : targets) {
    if (target.routines == nullptr || (hwy::SupportedTargets() & target.bit) == 0) continue;
    Simd& simd = supported.emplace_back(target.routines());
    simd.name = target.name;
    simd.fastest = target.fastest;
  }
  return supported;
}

}  // namespace treadle::cpu
#endif
