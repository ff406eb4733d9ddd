#include "scan_tiles.inc"

FN void multiply(INOUT(Tile, tile), Panel left, Panel right) {
  for (int n = 0; n < 4; ++n) {
    const int quad = (n + tile_quad()) % 4;  // Neighbours start in different banks.
    const vec4 upper = quad_of(left, tile_row(), quad);
    const vec4 lower = quad_of(left, tile_row() + 8, quad);
    UNROLL for (int j = 0; j < 4; ++j) {
      const vec4 other = quad_of(right, 4 * tile_quad() + j, quad);
      tile.upper[j] += dot(upper, other);
      tile.lower[j] += dot(lower, other);
    }
  }
}
