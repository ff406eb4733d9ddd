// A team for each row. Its threads keep their first kHeld quads in registers, which is all of a row up to 4,096, and
// read any others twice.
#ifndef RMS_NORM_INC
#define RMS_NORM_INC
#include "functions.inc"
#include "quads.inc"
#include "teams.inc"

INPUT(Floats, x)
INPUT(Floats, gain)
PARAMETER(int, rows)
PARAMETER(int, width)
PARAMETER(int, team)
PARAMETER(float, epsilon)
OPTION(kWide, 0 | 1)  // Every row is aligned and made of whole quads.

CONSTANT int kHeld = 4;

FN vec4 get_quad(Floats row, int column, int end, bool narrow) {
  if (kWide == 0) return load_any_quad(row, column, end, false, narrow);
  if (column >= end) return vec4(0.0F);
  return narrow ? load_narrow_quad(row, column) : Float4s(row).at[column >> 2];
}

FN void put_quad(Floats row, int column, int end, bool narrow, vec4 quad) {
  if (column < end) store_any_quad(row, column, kWide == 1 ? column + 4 : end, kWide == 1, narrow, quad);
}

FN int own_team() { return group_index() * (kThreads / team) + thread_index() / team; }
FN int column_of(int quad) { return 4 * ((thread_index() & (team - 1)) + team * quad); }
FN float inverse_rms(float squares) { return inverse_root(team_sum(squares, team) / float(width) + epsilon); }

#endif
