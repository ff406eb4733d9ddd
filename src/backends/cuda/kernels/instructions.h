// The instructions of sm_80 that CUDA's own kernels use. dialect.h includes it. The platform defines them.
//
// A warp holds a matrix in fragments. Below, `row` is lane / 4 and `pair` is lane % 4, and a word of two 16-bit numbers
// has the one with the lower index in its low half. All 32 lanes must reach a product or a load of matrices together.
//
// Addresses are `&array[i]` or `array + i`, for a SHARED array or a pointer's `at`. Only the second may be out of
// range.
#pragma once

#include "vectors.h"

namespace treadle::dialect {

// sums[16, 8] += a[16, 16] b[16, 8], with 16-bit operands.
//   a.x = a[row, 2 pair + {0, 1}]       a.z = a[row, 2 pair + {8, 9}]       b.x = b[2 pair + {0, 1}, row]
//   a.y = a[row + 8, 2 pair + {0, 1}]   a.w = a[row + 8, 2 pair + {8, 9}]   b.y = b[2 pair + {8, 9}, row]
//   sums.x, sums.y = sums[row, 2 pair + {0, 1}]       sums.z, sums.w = sums[row + 8, 2 pair + {0, 1}]
FN void mma_bf16(vec4& sums, uvec4 a, uvec2 b);
FN void mma_f16(vec4& sums, uvec4 a, uvec2 b);

// sums[16, 8] += a[16, 8] b[8, 8]. The operands are the bits of floats, of which it ignores the lowest 13.
//   a.x = a[row, pair]       a.z = a[row, pair + 4]       b.x = b[pair, row]
//   a.y = a[row + 8, pair]   a.w = a[row + 8, pair + 4]   b.y = b[pair + 4, row]
FN void mma_tf32(vec4& sums, uvec4 a, uvec2 b);
// To the nearest, with ties away from zero.
FN uint round_to_tf32(float value);

// Four 8 x 8 matrices of 16-bit numbers, from shared memory (ldmatrix.x4). Lane 8 m + r gives the address of row r of
// matrix m: 16 bytes, aligned. Word m of the result is matrix m's [row, 2 pair + {0, 1}], or, transposed, its
// [2 pair + {0, 1}, row].
FN uvec4 load_matrices(const void* shared_row);
FN uvec4 load_matrices_transposed(const void* shared_row);

// Starts copying 4, 8 or 16 aligned bytes (cp.async). Unless `present`, it reads nothing and writes zeros.
template <int kBytes = 16>
FN void copy_async(void* shared, const void* global, bool present = true);
// Closes a batch of this thread's copies, which may be empty.
FN void commit_copies();
// Waits until at most kPending of this thread's batches are unfinished. Other threads need a barrier after it.
template <int kPending>
FN void wait_for_copies();

// `sum` plus the products of four pairs of bytes. Those of an int are signed, and those of a uint are not.
FN int dp4a(int a, int b, int sum);
FN int dp4a(uint a, int b, int sum);
// Byte i of the result is the one of `low` (0 to 3) or `high` (4 to 7) that digit i of `choices`, in hex, names.
FN uint permute_bytes(uint low, uint high, uint choices);
// One instruction, good to 2 units in the last place. Results below the normal range are zero.
FN float fast_exp2(float value);

}  // namespace treadle::dialect

#include "platform_instructions.h"
