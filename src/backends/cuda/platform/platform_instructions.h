// What instructions.h declares, in PTX.
#pragma once

namespace treadle::dialect {

#define MMA(shape_and_types)                                                                                \
  asm volatile("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)                                     \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
FN void mma_bf16(vec4& sums, uvec4 a, uvec2 b) { MMA("m16n8k16.row.col.f32.bf16.bf16.f32"); }
FN void mma_f16(vec4& sums, uvec4 a, uvec2 b) { MMA("m16n8k16.row.col.f32.f16.f16.f32"); }
FN void mma_tf32(vec4& sums, uvec4 a, uvec2 b) { MMA("m16n8k8.row.col.f32.tf32.tf32.f32"); }
#undef MMA

FN uint round_to_tf32(float value) {
  uint bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

FN uint shared_address(const void* pointer) { return static_cast<uint>(__cvta_generic_to_shared(pointer)); }

#define LOAD_MATRICES(modifier)                                                            \
  uvec4 words;                                                                             \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)                \
               : "r"(shared_address(shared_row))                                           \
               : "memory");                                                                \
  return words
FN uvec4 load_matrices(const void* shared_row) { LOAD_MATRICES(""); }
FN uvec4 load_matrices_transposed(const void* shared_row) { LOAD_MATRICES(".trans"); }
#undef LOAD_MATRICES

// Only copies of 16 bytes can pass by the first-level cache.
#define COPY_ASYNC(cache)                                                                         \
  asm volatile("cp.async." cache ".shared.global [%0], [%1], %2, %3;"                             \
               :                                                                                  \
               : "r"(shared_address(shared)), "l"(__cvta_generic_to_global(global)), "n"(kBytes), \
                 "r"(present ? kBytes : 0)                                                        \
               : "memory")
template <int kBytes>
FN void copy_async(void* shared, const void* global, bool present) {
  if constexpr (kBytes == 16) {
    COPY_ASYNC("cg");
  } else {
    COPY_ASYNC("ca");
  }
}
#undef COPY_ASYNC

FN void commit_copies() { asm volatile("cp.async.commit_group;" : : : "memory"); }

template <int kPending>
FN void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" : : "n"(kPending) : "memory");
}

FN int dp4a(int a, int b, int sum) { return __dp4a(a, b, sum); }

FN int dp4a(uint a, int b, int sum) {
  asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

FN uint permute_bytes(uint low, uint high, uint choices) { return __byte_perm(low, high, choices); }

FN float fast_exp2(float value) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

}  // namespace treadle::dialect
