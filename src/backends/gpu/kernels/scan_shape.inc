// What all of the scan's kernels know. ops/scan.h has the recurrence, and lowering/scan.cpp says how they fit together.
#ifndef SCAN_SHAPE_INC
#define SCAN_SHAPE_INC
#include "sequences.inc"

PARAMETER(int, tokens)
PARAMETER(int, heads)
PARAMETER(int, any_key_dim)
PARAMETER(int, any_value_dim)
PARAMETER(bool, has_b)
// The size of both keys and values, in buffers that start at multiples of 16 bytes. With 0, anything goes.
OPTION(kHeadDim, 0 | 64 | 128)

int key_dim = kHeadDim > 0 ? kHeadDim : any_key_dim;
int value_dim = kHeadDim > 0 ? kHeadDim : any_value_dim;

CONSTANT bool kAligned = kHeadDim > 0;
CONSTANT int kChunk = 16;
CONSTANT int kKeyBlock = 64;

FN int key_blocks() { return (key_dim + kKeyBlock - 1) / kKeyBlock; }

// In a matrix [tokens, heads * width].
FN Floats head_row(Floats matrix, int token, int head, int width) {
  return OFFSET(Floats, ROW(Floats, matrix, token, heads * width), head * width);
}

FN Floats head_state(Floats matrix, int row, int head) { return head_row(matrix, row, head, key_dim * value_dim); }

// Four numbers from `index`, with zeros for all but the first `count`. If `aligned`, there are all or none.
FN vec4 load_quad(Floats source, int index, int count, bool aligned) {
  vec4 quad = vec4(0.0F);
  if (aligned) {
    if (count > 0) quad = Float4s(source).at[index >> 2];
  } else {
    UNROLL for (int i = 0; i < 4; ++i) {
      if (i < count) quad[i] = source.at[index + i];
    }
  }
  return quad;
}

#endif
