// mma.sync and ldmatrix, as collectives of a warp. The layouts are those of the PTX manual's "Matrix Fragments".
#pragma once

#include <cstdint>

namespace treadle::harness {

// What a lane brings to a product.
struct Fragments {
  uint32_t a[4];
  uint32_t b[2];
  float sums[4];
};

void multiply_bf16(void* const* lanes);
void multiply_f16(void* const* lanes);
void multiply_tf32(void* const* lanes);

// What a lane brings to a load.
struct MatrixRow {
  const void* address;
  uint32_t words[4];
};

void load_plain(void* const* lanes);
void load_transposed(void* const* lanes);

}  // namespace treadle::harness
