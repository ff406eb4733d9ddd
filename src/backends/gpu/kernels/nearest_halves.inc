// Rounds as a float16 cache does: to the nearest, but never to infinity. NaN stays NaN.
#ifndef NEAREST_HALVES_INC
#define NEAREST_HALVES_INC

// Vulkan's packHalf2x16 may round toward zero, so it is given numbers that float16 holds exactly.
FN float nearest_half(float value) {
  const float limited = clamp(value, -65504.0F, 65504.0F);
  const uint last_place = max(floatBitsToUint(abs(limited)) >> 23, 127U - 14U) - 10U;  // Its biased exponent.
  const float steps = roundEven(limited * uintBitsToFloat((254U - last_place) << 23));
  return isnan(value) ? value : steps * uintBitsToFloat(last_place << 23);
}

FN uint pack_nearest_halves(vec2 pair) { return packHalf2x16(vec2(nearest_half(pair.x), nearest_half(pair.y))); }

#endif
