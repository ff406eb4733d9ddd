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
PARAMETER(bool, wide)

CONSTANT int kHeld = 4;

FN int own_team() { return group_index() * (kThreads / team) + thread_index() / team; }
FN int column_of(int quad) { return 4 * ((thread_index() & (team - 1)) + team * quad); }
FN float inverse_rms(float squares) { return inverse_root(team_sum(squares, team) / float(width) + epsilon); }

#endif
