// A tiled product of 16-bit operands, for matrix instructions. a is rounded already. So is b, unless kDecodes.
THREADS(256)
OPTION(kTile, 64 | 128)
OPTION(kAAcross, 0 | 1)
OPTION(kBAcross, 0 | 1)
OPTION(kDecodes, 0 | 1)
SKIP(kAAcross == 1 && kDecodes == 1)
CONSTANT int kStep = 32;
#include "product_tile.inc"

// A staged block is pieces. Each of its rows has a spare one, so that eight rows lie in different banks.
CONSTANT int kBlock = kTile * (kStep / 8 + 1);
CONSTANT int kThreadPieces = kTile * kStep / 8 / kThreads;

FN int block_pitch(bool across) { return pieces_in_block_row(across) + 1; }
FN int staged_index(int piece, bool across) { return piece + piece / pieces_in_block_row(across); }

// Where the piece of a line and a depth is staged. Whichever of the two runs along the piece is a multiple of 8.
FN int staged_at(int line, int k, bool across) {
  return across ? k * block_pitch(across) + line / 8 : line * block_pitch(across) + k / 8;
}

FN Word4s rounded_row_of_a(int row) { return ROW(Word4s, a, row, a_stride >> 3); }
FN Word4s rounded_row_of_b(int row) { return Word4s(stored_row(b, row)); }

FN uvec4 round_stored(Place place) { return round_piece(stored_piece(b, place.row, place.column, place.count), 1.0F); }
