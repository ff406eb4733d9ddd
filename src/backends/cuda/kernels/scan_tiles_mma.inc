// The scan's products on tensor cores, nearly as exact as float32: each operand is the sum of two TF32 numbers, and of
// their four products only the smallest is left out.
#include "scan_tiles.inc"

struct SplitQuad {
  uvec4 high;
  uvec4 low;
};

FN static SplitQuad split(vec4 quad) {
  const uvec4 high = floatBitsToUint(quad) & 0xFFFFE000U;
  return {high, floatBitsToUint(quad - uintBitsToFloat(high))};
}

// The order of the depth is free, so a lane's quad serves two instructions.
FN static void multiply_quads(vec4& sums, uvec4 upper, uvec4 lower, uvec4 other) {
  mma_tf32(sums, uvec4(upper.x, lower.x, upper.y, lower.y), uvec2(other.x, other.y));
  mma_tf32(sums, uvec4(upper.z, lower.z, upper.w, lower.w), uvec2(other.z, other.w));
}

FN void multiply(Tile& tile, Panel left, Panel right) {
  const SplitQuad upper = split(quad_of(left, tile_row(), tile_quad()));
  const SplitQuad lower = split(quad_of(left, tile_row() + 8, tile_quad()));
  UNROLL for (int j = 0; j < 4; j += 2) {
    // An instruction gives each lane two columns. These rows make them columns j and j + 1 of its quad.
    const SplitQuad other = split(quad_of(right, tile_row() / 2 * 4 + j + tile_row() % 2, tile_quad()));
    // Tensor cores round sums towards zero, which would wear down a long-lived state, so they start from nothing.
    vec4 sums = vec4(0.0F);
    multiply_quads(sums, upper.low, lower.low, other.high);
    multiply_quads(sums, upper.high, lower.high, other.low);
    multiply_quads(sums, upper.high, lower.high, other.high);
    tile.upper[j] += sums.x;
    tile.upper[j + 1] += sums.y;
    tile.lower[j] += sums.z;
    tile.lower[j + 1] += sums.w;
  }
}
