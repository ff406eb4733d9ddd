// A quad is four consecutive floats from `first` on, of which only those before `end` exist. The others read as zero.
// With `wide`, the caller promises that it starts at a multiple of 16 bytes, so a whole one takes one access.
#ifndef QUADS_INC
#define QUADS_INC
#include "narrow_quads.inc"

FN vec4 load_quad(Floats from, int first, int end, bool wide) {
  if (wide && first + 4 <= end) return Float4s(from).at[first >> 2];
  vec4 quad = vec4(0.0F);
  UNROLL for (int i = 0; i < 4; ++i) {
    if (first + i < end) quad[i] = from.at[first + i];
  }
  return quad;
}

FN void store_quad(Floats to, int first, int end, bool wide, vec4 quad) {
  if (wide && first + 4 <= end) {
    Float4s(to).at[first >> 2] = quad;
    return;
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    if (first + i < end) to.at[first + i] = quad[i];
  }
}

FN vec4 load_any_quad(Floats from, int first, int end, bool wide, bool narrow) {
  if (!narrow) return load_quad(from, first, end, wide);
  return first < end ? load_narrow_quad(from, first) : vec4(0.0F);
}

FN void store_any_quad(Floats to, int first, int end, bool wide, bool narrow, vec4 quad) {
  if (!narrow) {
    store_quad(to, first, end, wide, quad);
  } else if (first < end) {
    store_narrow_quad(to, first, quad);
  }
}

FN float quad_sum(vec4 quad) { return (quad.x + quad.y) + (quad.z + quad.w); }

#endif
