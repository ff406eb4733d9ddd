// Scaling numbers into the range of float16.
#include "pieces.inc"

// The larger of `largest` and the piece's finite magnitudes. The others stay what they are, and must not spoil the
// rest.
FN float largest_finite(float largest, Piece piece) {
  UNROLL for (int i = 0; i < 8; ++i) {
    const uint bits = floatBitsToUint(i < 4 ? piece.low[i % 4] : piece.high[i % 4]) & 0x7FFFFFFFU;
    if (bits < 0x7F800000U) largest = max(largest, uintBitsToFloat(bits));
  }
  return largest;
}

// The power of two that, as a divisor, brings `largest` between 2^14 and 2^15. It and its inverse are normal numbers.
FN float factor_for(float largest) {
  return uintBitsToFloat(uint(max(int(floatBitsToUint(largest) >> 23) - 14, 1)) << 23);
}
FN float inverse_of_factor(float factor) { return uintBitsToFloat((254U << 23) - floatBitsToUint(factor)); }
