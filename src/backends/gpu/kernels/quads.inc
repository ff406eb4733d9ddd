// A quad is four consecutive floats from `first` on, of which only those before `end` exist. The others read as zero.
// With `wide`, the caller promises that it starts at a multiple of 16 bytes, so a whole one takes one access.
#ifndef QUADS_INC
#define QUADS_INC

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

FN float quad_sum(vec4 quad) { return (quad.x + quad.y) + (quad.z + quad.w); }

#endif
