// The scan's inputs that are as wide as its keys.
#include "scan_shape.inc"

INPUT(Floats, q)
INPUT(Floats, k)
INPUT(Floats, g)
INPUT(Floats, a)
INPUT(Floats, b)  // It is k, unless has_b.

FN float number_or_zero(Floats source, int index, bool present) { return present ? source.at[index] : 0.0F; }
