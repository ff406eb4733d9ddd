// The scan's products on tensor cores, nearly as exact as float32: each operand is the sum of two TF32 numbers, and of
// their four products only the smallest is left out.
#include "scan_tiles.inc"

struct SplitQuad {
  uvec4 high;
  uvec4 low;
};

// Not round_to_tf32(), which takes more instructions for the sake of infinities.
FN static SplitQuad split(vec4 quad) {
  const uvec4 high = (floatBitsToUint(quad) + 0x1000U) & 0xFFFFE000U;
  return {high, floatBitsToUint(quad - uintBitsToFloat(high))};
}

// The order of the depth is free, so a lane's quad serves two instructions.
FN static void multiply_quads(vec4& sums, uvec4 upper, uvec4 lower, uvec4 other) {
  mma_tf32(sums, uvec4(upper.x, lower.x, upper.y, lower.y), uvec2(other.x, other.y));
  mma_tf32(sums, uvec4(upper.z, lower.z, upper.w, lower.w), uvec2(other.z, other.w));
}

// An instruction gives a lane two sums of a row, so its quad takes two. They are paired for the widest loads.
FN static int place_in_quad(Panel right, int instruction, int which) {
  return right.is_transposed ? instruction + 2 * which : 2 * instruction + which;
}

FN vec4 right_quad(Panel right, int instruction) {
  const int place = place_in_quad(right, instruction, tile_row() % 2);
  if (!right.is_transposed) return quad_of(right, tile_row() / 2 * 4 + place, tile_quad());
  vec4 found;
  UNROLL for (int i = 0; i < 4; ++i) found[i] = work[work_index(right, 4 * tile_quad() + i, tile_row() / 2) + place];
  return found;
}

FN void multiply(Tile& tile, Panel left, Panel right) {
  const SplitQuad upper = split(left_quad(left, tile_row(), tile_quad()));
  const SplitQuad lower = split(left_quad(left, tile_row() + 8, tile_quad()));
  UNROLL for (int instruction = 0; instruction < 2; ++instruction) {
    const SplitQuad other = split(right_quad(right, instruction));
    // Tensor cores round sums towards zero, which would wear down a long-lived state, so they start from nothing.
    vec4 sums = vec4(0.0F);
    multiply_quads(sums, upper.low, lower.low, other.high);
    multiply_quads(sums, upper.high, lower.high, other.low);
    multiply_quads(sums, upper.high, lower.high, other.high);
    UNROLL for (int which = 0; which < 2; ++which) {
      tile.upper[place_in_quad(right, instruction, which)] += sums[which];
      tile.lower[place_in_quad(right, instruction, which)] += sums[2 + which];
    }
  }
}
