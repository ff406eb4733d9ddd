// Products of small matrices in shared memory. A team of 32 threads holds a tile of 16 x 16 sums, and a kernel sets
// kWorkFloats and includes one of two definitions of
//
//   multiply(tile, left, right):  tile[i, j] += Σ left[i, d] * right[j, d], over 16 rows and 16 columns of each.
#ifndef SCAN_TILES_INC
#define SCAN_TILES_INC

THREADS(128)
SHARED(float, work, kWorkFloats)

// A matrix in `work`, made of quads: four neighbours of a row. All rows' first quads come first. Two quads of padding
// after them, and rows 8 to 15 of every 16 swapped in pairs, let a team read along or across rows with no bank
// conflict.
struct Panel {
  int start;  // In quads.
  int stride;
  bool is_transposed;  // Only for multiply().
};

FN Panel panel_at(int start, int rows) {
  Panel panel;
  panel.start = start;
  panel.stride = rows + 2;
  panel.is_transposed = false;
  return panel;
}

FN Panel panel_after(Panel before, int its_quads, int rows) {
  return panel_at(before.start + its_quads * before.stride, rows);
}

FN Panel transposed(Panel panel) {
  panel.is_transposed = true;
  return panel;
}

// `row` is a multiple of 16.
FN Panel corner(Panel panel, int row, int quad) {
  panel.start += quad * panel.stride + row;
  return panel;
}

FN int work_index(Panel panel, int row, int quad) {
  return 4 * (panel.start + quad * panel.stride + (row ^ (row >> 3 & 1)));
}

FN vec4 quad_of(Panel panel, int row, int quad) {
  const int i = work_index(panel, row, quad);
  return vec4(work[i], work[i + 1], work[i + 2], work[i + 3]);
}

FN void set_quad(Panel panel, int row, int quad, vec4 value) {
  UNROLL for (int i = 0; i < 4; ++i) work[work_index(panel, row, quad) + i] = value[i];
}

// For copying rows of `quads` quads: neighbouring threads take two rows in turn, which suits both memories.
FN int copied_row(int quads) { return thread_index() / (2 * quads) * 2 + thread_index() % 2; }
FN int copied_quad(int quads) { return thread_index() / 2 % quads; }

// A thread has one quad of two rows, which are 8 apart.
struct Tile {
  vec4 upper;
  vec4 lower;
};

FN int team_index() { return thread_index() / 32; }
FN int tile_row() { return thread_index() % 32 / 4; }
FN int tile_quad() { return thread_index() % 4; }

FN Tile zero_tile() {
  Tile tile;
  tile.upper = vec4(0.0F);
  tile.lower = vec4(0.0F);
  return tile;
}

// Of the left operand of a product.
FN vec4 left_quad(Panel left, int row, int quad) {
  if (!left.is_transposed) return quad_of(left, row, quad);
  vec4 found;
  UNROLL for (int i = 0; i < 4; ++i) found[i] = work[work_index(left, 4 * quad + i, row / 4) + row % 4];
  return found;
}

FN void set_tile(Panel panel, Tile tile) {
  set_quad(panel, tile_row(), tile_quad(), tile.upper);
  set_quad(panel, tile_row() + 8, tile_quad(), tile.lower);
}

#endif
