// What all tiled products share: which tile of the result a group makes, where its operands lie, and the epilogue.
// lowering/product.h describes the forms. A kernel defines kStep, the depth that it stages at a time, which divides 32.
//
// An operand's lines are the rows of a, or the columns of b. It lies "across" if its rows in memory run over the depth.
#include "quads.inc"
#include "stored_pieces.inc"

INPUT(Words, a)
INPUT(Words, b)  // In the stored form.
INPUT(Floats, addend)
OUTPUT(Floats, result)
PARAMETER(int, rows)
PARAMETER(int, columns)
PARAMETER(int, depth)
// Strides count numbers. The addend's is 0 if it is one row, and negative if there is none.
PARAMETER(int, a_stride)
PARAMETER(int, addend_stride)
PARAMETER(int, result_stride)
PARAMETER(bool, wide_result)  // And the addend.
PARAMETER(bool, narrow_addend)
PARAMETER(bool, narrow_result)
PARAMETER(float, scale)
PARAMETER(float, addend_scale)

CONSTANT int kInterleaved = 0;
CONSTANT int kRowRanges = 1;
CONSTANT int kDepthRanges = 2;
PARAMETER(int, division)
PARAMETER(int, parts)
PARAMETER(int, b_part_rows)
INPUT(Ints, starts)
INPUT(Ints, picks)
PARAMETER(bool, picks_a)
PARAMETER(bool, picks_b)
PARAMETER(bool, writes_empty_tiles)  // Those with no depth.

PARAMETER(int, row_slots)  // The tiles down the results of all parts, at most.
PARAMETER(int, splits)     // Of the depth. Each has a whole result of its own, and the first takes the addend.

int part = 0;
int split = 0;
int first_row = 0;
int end_row = 0;
int first_column = 0;
int first_depth = 0;
int end_depth = 0;

// Ranges of rows take their slots in order, with room for a ragged tile each. That needs no sum over the ranges.
FN int first_slot_of(int range) { return starts.at[range] / kTile + range; }

// The spare rows are one more range, with no depth.
FN void find_row_range(int slot) {
  int last = parts;
  while (part < last) {
    const int middle = (part + last + 1) / 2;
    if (first_slot_of(middle) <= slot) {
      part = middle;
    } else {
      last = middle - 1;
    }
  }
  first_row = starts.at[part] + (slot - first_slot_of(part)) * kTile;
  if (part < parts) {
    end_row = starts.at[part + 1];
  } else {
    end_row = rows;
    end_depth = 0;
  }
}

CONSTANT int kBand = 8;  // Groups go down this many tiles before they go across, so those in flight share operands.

// False, for the whole group, if it has nothing to do.
FN bool find_tile() {
  const int column_tiles = (columns + kTile - 1) / kTile;
  split = group_index() / (row_slots * column_tiles);
  const int tile = group_index() % (row_slots * column_tiles);
  const int band_slot = tile / (kBand * column_tiles) * kBand;
  const int band_height = min(kBand, row_slots - band_slot);
  const int within = tile - band_slot * column_tiles;
  const int slot = band_slot + within % band_height;
  first_column = within / band_height * kTile;

  end_depth = depth;
  if (division == kRowRanges) {
    find_row_range(slot);
  } else {
    part = slot / (row_slots / parts);
    first_row = slot % (row_slots / parts) * kTile;
    end_row = rows;
  }
  if (division == kDepthRanges) {
    first_depth = starts.at[part];
    end_depth = starts.at[part + 1];
  }
  const int share = (end_depth - first_depth + 32 * splits - 1) / (32 * splits) * 32;
  first_depth += split * share;
  end_depth = min(end_depth, first_depth + share);
  return first_row < end_row && (writes_empty_tiles || first_depth < end_depth);
}

// A piece of an operand in memory, and how many numbers its row has from there. With none, the row is 0.
struct Place {
  int row;
  int column;
  int count;
};

// A staged block keeps the operand's orientation: [kTile, kStep], or [kStep, kTile] if it lies across.
FN int pieces_in_block_row(bool across) { return (across ? kTile : kStep) / 8; }

FN Place place_in_block(int piece, bool across, int first_line, int end_line, int block_depth) {
  Place place;
  place.row = (across ? block_depth : first_line) + piece / pieces_in_block_row(across);
  place.column = (across ? first_line : block_depth) + piece % pieces_in_block_row(across) * 8;
  place.count = place.row < (across ? end_depth : end_line) ? (across ? end_line : end_depth) - place.column : 0;
  return place;
}

FN int row_of_a(int row) {
  if (picks_a) return picks.at[row];
  return division == kInterleaved ? row * parts + part : row;
}

FN Place place_of_a(int piece, bool across, int block_depth) {
  Place place = place_in_block(piece, across, first_row, end_row, block_depth);
  place.row = place.count > 0 ? row_of_a(place.row) : 0;
  return place;
}

FN Place place_of_b(int piece, bool across, int block_depth) {
  Place place = place_in_block(piece, across, first_column, columns, block_depth);
  place.row = place.count <= 0 ? 0 : picks_b ? picks.at[place.row] : part * b_part_rows + place.row;
  return place;
}

// Four sums of one row, from a column that is a multiple of 4. Both count from the tile's corner.
FN void finish_four(int tile_row, int tile_column, vec4 sums) {
  int row = first_row + tile_row;
  const int column = first_column + tile_column;
  if (row >= end_row || column >= columns) return;
  if (division == kInterleaved) row = row * parts + part;
  if (division == kDepthRanges) row += part * rows;
  sums *= scale;
  if (addend_stride >= 0 && split == 0) {
    Floats addend_row = row_of_numbers(addend, row, addend_stride, narrow_addend);
    sums += load_any_quad(addend_row, column, columns, wide_result, narrow_addend) * addend_scale;
  }
  row += split * (division == kRowRanges ? rows : parts * rows);
  Floats result_row = row_of_numbers(result, row, result_stride, narrow_result);
  store_any_quad(result_row, column, columns, wide_result, narrow_result, sums);
}
