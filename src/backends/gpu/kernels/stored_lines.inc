// Eight numbers from each of kLines consecutive rows of a stored matrix, with all their loads in flight together.
#ifndef STORED_LINES_INC
#define STORED_LINES_INC

#include "stored.inc"

vec4 firsts[kLines];
vec4 seconds[kLines];

// Lines after `last_line` repeat it. `in_pairs` is stored_in_pairs(), which a kernel may know when it is compiled.
FN void load_lines(Words matrix, int first_line, int last_line, int column, bool in_pairs) {
  if (in_pairs) {
    uvec4 pairs[kLines];
    UNROLL for (int i = 0; i < kLines; ++i) {
      pairs[i] = Word4s(stored_row(matrix, min(first_line + i, last_line))).at[column >> 3];
    }
    UNROLL for (int i = 0; i < kLines; ++i) {
      eight_from_pairs(stored_row(matrix, min(first_line + i, last_line)), pairs[i], firsts[i], seconds[i]);
    }
  } else {
    UNROLL for (int i = 0; i < kLines; ++i) {
      stored_eight(stored_row(matrix, min(first_line + i, last_line)), column, firsts[i], seconds[i]);
    }
  }
}

#endif
