// The scan's inputs that are as wide as its keys.
#include "scan_shape.inc"

INPUT(Floats, q)
INPUT(Floats, k)
INPUT(Floats, g)
INPUT(Floats, a)
INPUT(Floats, b)  // It is k, unless has_b.

FN float number_or_zero(Floats source, int index, bool present) { return present ? source.at[index] : 0.0F; }

// Four numbers from `index`, a multiple of 4, with zeros for all but the first `count`.
FN vec4 load_quad(Floats source, int index, int count) {
  vec4 quad = vec4(0.0F);
  if (kHeadDim > 0) {
    if (count > 0) quad = Float4s(source).at[index / 4];
  } else {
    UNROLL for (int i = 0; i < 4; ++i) {
      if (i < count) quad[i] = source.at[index + i];
    }
  }
  return quad;
}
