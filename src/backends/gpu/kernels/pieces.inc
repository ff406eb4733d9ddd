// A piece is eight consecutive numbers of a row: two wide loads as float32, and one when rounded to 16 bits.
#ifndef PIECES_INC
#define PIECES_INC

struct Piece {
  vec4 low;
  vec4 high;
};

FN Piece zero_piece() {
  Piece piece;
  piece.low = vec4(0.0F);
  piece.high = vec4(0.0F);
  return piece;
}

// Only `count` numbers remain in the row from `column`, which is a multiple of 4; the rest are zero. A `wide` row is
// aligned to 16 bytes.
FN vec4 load_four(Floats row, int column, int count, bool wide) {
  if (wide && count >= 4) return Float4s(row).at[column >> 2];
  vec4 numbers = vec4(0.0F);
  UNROLL for (int i = 0; i < 4; ++i) {
    if (i < count) numbers[i] = row.at[column + i];
  }
  return numbers;
}

FN void store_four(Floats row, int column, int count, bool wide, vec4 numbers) {
  if (wide && count >= 4) {
    Float4s(row).at[column >> 2] = numbers;
    return;
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    if (i < count) row.at[column + i] = numbers[i];
  }
}

FN Piece load_piece(Floats row, int column, int count, bool wide) {
  Piece piece;
  piece.low = load_four(row, column, count, wide);
  piece.high = load_four(row, column + 4, count - 4, wide);
  return piece;
}

FN uvec4 round_piece(Piece piece, float multiplier) {
  const vec4 low = piece.low * multiplier;
  const vec4 high = piece.high * multiplier;
  return uvec4(pack_narrow(vec2(low.x, low.y)), pack_narrow(vec2(low.z, low.w)), pack_narrow(vec2(high.x, high.y)),
               pack_narrow(vec2(high.z, high.w)));
}

#endif
