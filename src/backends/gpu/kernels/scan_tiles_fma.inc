#include "scan_tiles.inc"

FN void multiply(INOUT(Tile, tile), Panel left, Panel right) {
  for (int n = 0; n < 4; ++n) {
    const int quad = right.is_transposed ? n : (n + tile_quad()) % 4;  // Neighbours are in different banks.
    const vec4 upper = left_quad(left, tile_row(), quad);
    const vec4 lower = left_quad(left, tile_row() + 8, quad);
    UNROLL for (int i = 0; i < 4; ++i) {
      if (right.is_transposed) {
        const vec4 other = quad_of(right, 4 * quad + i, tile_quad());
        tile.upper += upper[i] * other;
        tile.lower += lower[i] * other;
      } else {
        const vec4 other = quad_of(right, 4 * tile_quad() + i, quad);
        tile.upper[i] += dot(upper, other);
        tile.lower[i] += dot(lower, other);
      }
    }
  }
}
