// Rounding for the matrix units, which take attention's operands in chunks of eight 16-bit numbers.
#ifndef ATTENTION_CHUNKS_INC
#define ATTENTION_CHUNKS_INC

#include "nearest_halves.inc"

FN int padded_chunks(int width) { return (width + 15) / 16 * 2; }

// To float16, or else to the device's narrow precision.
FN uvec2 round_four(vec4 numbers, bool to_halves) {
  const vec2 low = vec2(numbers.x, numbers.y);
  const vec2 high = vec2(numbers.z, numbers.w);
  if (to_halves || kNarrowIsHalf) return uvec2(pack_nearest_halves(low), pack_nearest_halves(high));
  return uvec2(pack_narrow(low), pack_narrow(high));
}

FN float largest_magnitude(vec4 numbers) {
  return max(max(abs(numbers.x), abs(numbers.y)), max(abs(numbers.z), abs(numbers.w)));
}

// Gradients would vanish in float16, so they are counted in a power of two that puts their peak between 256 and 512.
FN float unit_for(float peak) {
  return uintBitsToFloat(floatBitsToUint(max(peak, 1e-33F)) & 0x7F800000U) * 0.00390625F;
}
FN float inverse_of_unit(float unit) { return uintBitsToFloat((254U << 23) - floatBitsToUint(unit)); }

#endif
