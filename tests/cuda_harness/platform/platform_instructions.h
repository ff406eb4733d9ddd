// What instructions.h declares, on the host.
#pragma once

#include "cuda_harness/matrix_instructions.h"

namespace treadle::dialect {

FN void multiply_fragments(harness::Collective product, vec4& sums, uvec4 a, uvec2 b) {
  harness::Fragments own{{a.x, a.y, a.z, a.w}, {b.x, b.y}, {sums.x, sums.y, sums.z, sums.w}};
  harness::meet_warp({}, &own, product);
  sums = {own.sums[0], own.sums[1], own.sums[2], own.sums[3]};
}

FN void mma_bf16(vec4& sums, uvec4 a, uvec2 b) { multiply_fragments(harness::multiply_bf16, sums, a, b); }
FN void mma_f16(vec4& sums, uvec4 a, uvec2 b) { multiply_fragments(harness::multiply_f16, sums, a, b); }
FN void mma_tf32(vec4& sums, uvec4 a, uvec2 b) { multiply_fragments(harness::multiply_tf32, sums, a, b); }

FN uint round_to_tf32(float value) {
  return isnan(value) ? 0x7FFFE000U : (floatBitsToUint(value) + 0x1000U) & ~0x1FFFU;
}

FN uvec4 load_fragments(harness::Collective load, const void* shared_row) {
  harness::check_access(harness::running.shared, reinterpret_cast<uint64_t>(shared_row), 16, 16);
  harness::MatrixRow own{shared_row};
  harness::meet_warp({}, &own, load);
  return {own.words[0], own.words[1], own.words[2], own.words[3]};
}

FN uvec4 load_matrices(const void* shared_row) { return load_fragments(harness::load_plain, shared_row); }
FN uvec4 load_matrices_transposed(const void* shared_row) {
  return load_fragments(harness::load_transposed, shared_row);
}

template <int kBytes>
FN void copy_async(void* shared, const void* global, bool present) {
  static_assert(kBytes == 4 || kBytes == 8 || kBytes == 16);
  const auto source = reinterpret_cast<uint64_t>(global);
  if (present) harness::check_access(harness::allocation_around(source), source, kBytes, kBytes);
  harness::check_access(harness::running.shared, reinterpret_cast<uint64_t>(shared), kBytes, kBytes);
  harness::start_copy(shared, present ? global : nullptr, kBytes);
}

FN void commit_copies() { harness::close_batch(); }

template <int kPending>
FN void wait_for_copies() {
  harness::finish_batches(kPending);
}

FN int dp4a(int a, int b, int sum) {
  for (int bit = 0; bit < 32; bit += 8) sum += bitfieldExtract(a, bit, 8) * bitfieldExtract(b, bit, 8);
  return sum;
}

FN int dp4a(uint a, int b, int sum) {
  for (int bit = 0; bit < 32; bit += 8) sum += int(bitfieldExtract(a, bit, 8)) * bitfieldExtract(b, bit, 8);
  return sum;
}

FN uint permute_bytes(uint low, uint high, uint choices) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint result = 0;
  for (int i = 0; i < 4; ++i) result |= uint(bytes >> 8 * bitfieldExtract(choices, 4 * i, 3) & 0xFFU) << 8 * i;
  return result;
}

FN float fast_exp2(float value) { return value < -126.0F ? 0.0F : exp2f(value); }

}  // namespace treadle::dialect
