// Functions that are good to a few units in the last place on any device, and that keep a NaN. Vulkan promises much
// less of its own: exp's error grows with its argument, log's is absolute near 1, and tanh may overflow.
#ifndef FUNCTIONS_INC
#define FUNCTIONS_INC

// By the bits, which a compiler that assumes finite numbers cannot optimise away.
FN bool is_nan(float x) { return (floatBitsToUint(x) & 0x7FFFFFFFU) > 0x7F800000U; }
FN bool is_finite(float x) { return (floatBitsToUint(x) & 0x7FFFFFFFU) < 0x7F800000U; }

// Zero below -87. x = n ln 2 + r with |r| <= 0.35, and the first part of ln 2 is short, so that n times it is exact.
FN float exponential(float x) {
  const float bounded = clamp(x, -87.3F, 89.0F);
  const float n = roundEven(bounded * 1.44269504F);
  const float r = fma(n, 2.12194440e-4F, fma(n, -0.693359375F, bounded));
  const float half_power = uintBitsToFloat(uint(int(n) + 126) << 23);  // 2^128 itself has no float.
  return is_nan(x) ? x : exp2(fma(r, 1.44269504F, 1.0F)) * half_power;
}

FN float sigmoid(float x) {
  const float e = exponential(-abs(x));
  return (x < 0.0F ? e : 1.0F) / (1.0F + e);
}

// log(1 + e) = 2 atanh(s) with s = e / (2 + e), which is at most a third.
FN float softplus(float x) {
  const float e = exponential(-abs(x));
  const float s = e / (2.0F + e);
  float series = 2.0F / 13.0F;
  UNROLL for (int odd = 11; odd > 0; odd -= 2) series = fma(series, s * s, 2.0F / float(odd));
  return fma(series, s, max(x, 0.0F));
}

// Near zero (1 - e) / (1 + e) cancels, and the series takes over.
FN float hyperbolic_tangent(float x) {
  const float e = exponential(-2.0F * abs(x));
  const float large = (1.0F - e) / (1.0F + e);
  const float s = x * x;
  const float series =
      fma(fma(fma(fma(62.0F / 2835.0F, s, -17.0F / 315.0F), s, 2.0F / 15.0F), s, -1.0F / 3.0F), s, 1.0F);
  return abs(x) < 0.3F ? x * series : x < 0.0F ? -large : large;
}

// Abramowitz and Stegun's formula 26.2.17, within 1e-7.
FN float normal_cdf(float x) {
  const float t = 1.0F / fma(min(abs(x), 20.0F), 0.2316419F, 1.0F);
  const float series =
      fma(fma(fma(fma(1.330274429F, t, -1.821255978F), t, 1.781477937F), t, -0.356563782F), t, 0.319381530F);
  const float tail = series * t * 0.39894228F * exponential(-0.5F * x * x);
  return x < 0.0F ? tail : 1.0F - tail;
}

// Vulkan divides only by numbers up to 2^126.
FN float quotient(float a, float b) {
  const float scale = abs(b) > 1e37F ? 0.25F : 1.0F;
  return (a * scale) / (b * scale);
}

// NaN of infinity, so that a norm whose squares overflow does not erase its row.
FN float inverse_root(float x) { return is_finite(x) ? inversesqrt(x) : uintBitsToFloat(0x7FC00000U); }

#endif
