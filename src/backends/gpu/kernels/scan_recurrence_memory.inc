// What scan_recurrence.inc needs of a kernel's memory, given its kBuffers.
#include "scan_prepared.inc"

CONSTANT int kSlice = 32;
CONSTANT int kFetches = 6;  // Quads for each thread in a stage, at most.

// The sizes of its panels, in quads.
CONSTANT int kStageQuads = (kKeyBlock / 4 + 1) * (2 * kChunk + 2);
CONSTANT int kValueQuads = kSlice / 4 * (kChunk + 2);
CONSTANT int kMixQuads = kChunk / 4 * (2 * kChunk + 2);
CONSTANT int kStateQuads = kSlice / 4 * (kKeyBlock + 2);
CONSTANT int kWorkFloats = 4 * (kBuffers * kStageQuads + 3 * kValueQuads + 2 * kMixQuads + kStateQuads);
