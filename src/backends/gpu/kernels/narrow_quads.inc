// Rows that may be narrow: in the device's 16-bit format, and made of whole quads, each aligned to its 8 bytes.
#ifndef NARROW_QUADS_INC
#define NARROW_QUADS_INC

FN Floats row_of_numbers(Floats matrix, int row, int stride, bool narrow) {
  return ROW(Floats, matrix, row, narrow ? stride / 2 : stride);
}

FN vec4 widen_quad(uvec2 words) { return vec4(unpack_narrow(words.x), unpack_narrow(words.y)); }
FN vec4 load_narrow_quad(Floats row, int first) { return widen_quad(Word2s(row).at[first >> 2]); }

FN void store_narrow_quad(Floats row, int first, vec4 quad) {
  Word2s quads = Word2s(row);
  quads.at[first >> 2] = uvec2(pack_narrow(vec2(quad.x, quad.y)), pack_narrow(vec2(quad.z, quad.w)));
}

#endif
