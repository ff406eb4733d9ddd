#include "pieces.inc"
#include "stored.inc"

// Zeros unless any numbers remain in the row from `column`.
FN Piece stored_piece(Words matrix, int row, int column, int count) {
  Piece piece = zero_piece();
  if (count > 0) stored_eight(stored_row(matrix, row), column, piece.low, piece.high);
  return piece;
}
