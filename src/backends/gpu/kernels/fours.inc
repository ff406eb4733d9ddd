// Four consecutive floats of a row of any length, from a `column` that is a multiple of four. An `aligned` row starts
// and ends at multiples of 16 bytes.
#ifndef FOURS_INC
#define FOURS_INC

// Zeros from `columns` on.
FN vec4 four_floats(Floats row, int column, int columns, bool aligned) {
  if (aligned) return column < columns ? Float4s(row).at[column >> 2] : vec4(0.0F);
  return vec4(column < columns ? row.at[column] : 0.0F, column + 1 < columns ? row.at[column + 1] : 0.0F,
              column + 2 < columns ? row.at[column + 2] : 0.0F, column + 3 < columns ? row.at[column + 3] : 0.0F);
}

FN void set_four_floats(Floats row, int column, int columns, bool aligned, vec4 four) {
  if (aligned) {
    if (column < columns) Float4s(row).at[column >> 2] = four;
    return;
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    if (column + i < columns) row.at[column + i] = four[i];
  }
}

#endif
