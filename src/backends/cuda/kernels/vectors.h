// GLSL's vector types and built-in functions, under GLSL's names.
#pragma once

#include "platform.h"

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): the names are GLSL's.
namespace treadle::dialect {

// Index it only with constants, or in unrolled loops: otherwise it leaves the registers.
template <class T, int kSize>
struct Vector;

template <class T>
struct alignas(8) Vector<T, 2> {
  using Element = T;

  Vector() = default;
  FN explicit Vector(T all) : x(all), y(all) {}
  FN Vector(T first, T second) : x(first), y(second) {}
  template <class Other>
  FN explicit Vector(Vector<Other, 2> other) : x(T(other.x)), y(T(other.y)) {}

  FN T& operator[](int i) { return i == 0 ? x : y; }
  FN T operator[](int i) const { return i == 0 ? x : y; }

  T x, y;
};

template <class T>
struct alignas(16) Vector<T, 4> {
  using Element = T;

  Vector() = default;
  FN explicit Vector(T all) : x(all), y(all), z(all), w(all) {}
  FN Vector(T first, T second, T third, T fourth) : x(first), y(second), z(third), w(fourth) {}
  FN Vector(Vector<T, 2> low, Vector<T, 2> high) : x(low.x), y(low.y), z(high.x), w(high.y) {}
  template <class Other>
  FN explicit Vector(Vector<Other, 4> other) : x(T(other.x)), y(T(other.y)), z(T(other.z)), w(T(other.w)) {}

  FN T& operator[](int i) { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
  FN T operator[](int i) const { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }

  T x, y, z, w;
};

using vec2 = Vector<float, 2>;
using vec4 = Vector<float, 4>;
using ivec2 = Vector<int, 2>;
using ivec4 = Vector<int, 4>;
using uvec2 = Vector<uint, 2>;
using uvec4 = Vector<uint, 4>;

// Defines `result name(parameters)` for vectors of two and four. EACH is a macro that gives one member's expression.
#define FOR_VECTORS(Result, name, parameters, EACH, argument)                            \
  template <class T>                                                                     \
  FN Vector<Result, 2> name parameters(2) {                                              \
    return {EACH(argument, x), EACH(argument, y)};                                       \
  }                                                                                      \
  template <class T>                                                                     \
  FN Vector<Result, 4> name parameters(4) {                                              \
    return {EACH(argument, x), EACH(argument, y), EACH(argument, z), EACH(argument, w)}; \
  }
#define ONE_VECTOR(size) (Vector<T, size> a)
#define TWO_VECTORS(size) (Vector<T, size> a, Vector<T, size> b)
#define THREE_VECTORS(size) (Vector<T, size> a, Vector<T, size> b, Vector<T, size> c)
#define CALL_WITH_ONE(function, member) function(a.member)
#define CALL_WITH_TWO(function, member) function(a.member, b.member)
#define CALL_WITH_THREE(function, member) function(a.member, b.member, c.member)
#define INFIX(symbol, member) a.member symbol b.member

#define UNARY(Result, name) FOR_VECTORS(Result, name, ONE_VECTOR, CALL_WITH_ONE, name)
#define WITH_SCALAR(name)                                                              \
  template <class T, int kSize>                                                        \
  FN Vector<T, kSize> name(Vector<T, kSize> a, typename Vector<T, kSize>::Element b) { \
    return name(a, Vector<T, kSize>(b));                                               \
  }                                                                                    \
  template <class T, int kSize>                                                        \
  FN Vector<T, kSize> name(typename Vector<T, kSize>::Element a, Vector<T, kSize> b) { \
    return name(Vector<T, kSize>(a), b);                                               \
  }
#define OPERATOR(symbol, assignment)                                       \
  FOR_VECTORS(T, operator symbol, TWO_VECTORS, INFIX, symbol)              \
  WITH_SCALAR(operator symbol)                                             \
  template <class T, int kSize, class Other>                               \
  FN Vector<T, kSize>& operator assignment(Vector<T, kSize>& a, Other b) { \
    return a = a symbol b;                                                 \
  }
#define FLOAT_FUNCTION(name, library_name)                   \
  FN float name(float value) { return library_name(value); } \
  UNARY(T, name)
#define ORDERED(T)                             \
  FN T min(T a, T b) { return b < a ? b : a; } \
  FN T max(T a, T b) { return a < b ? b : a; }

// clang-format off
OPERATOR(+, +=) OPERATOR(-, -=) OPERATOR(*, *=) OPERATOR(/, /=) OPERATOR(%, %=)
OPERATOR(&, &=) OPERATOR(|, |=) OPERATOR(^, ^=) OPERATOR(<<, <<=) OPERATOR(>>, >>=)
FOR_VECTORS(T, operator-, ONE_VECTOR, CALL_WITH_ONE, -)
FOR_VECTORS(T, operator~, ONE_VECTOR, CALL_WITH_ONE, ~)

FN int abs(int value) { return value < 0 ? -value : value; }
FLOAT_FUNCTION(abs, fabsf)
FLOAT_FUNCTION(floor, floorf)
FLOAT_FUNCTION(ceil, ceilf)
FLOAT_FUNCTION(trunc, truncf)
FLOAT_FUNCTION(roundEven, rintf)
FLOAT_FUNCTION(exp, expf)
FLOAT_FUNCTION(exp2, exp2f)
FLOAT_FUNCTION(log, logf)
FLOAT_FUNCTION(log2, log2f)
FLOAT_FUNCTION(tanh, tanhf)
FLOAT_FUNCTION(sqrt, sqrtf)
FLOAT_FUNCTION(sin, sinf)
FLOAT_FUNCTION(cos, cosf)
UNARY(T, inversesqrt)
UNARY(float, uintBitsToFloat)
UNARY(uint, floatBitsToUint)

// Of a number and a NaN, they give the number.
FN float min(float a, float b) { return fminf(a, b); }
FN float max(float a, float b) { return fmaxf(a, b); }
ORDERED(int)
ORDERED(uint)
ORDERED(int64_t)
FOR_VECTORS(T, min, TWO_VECTORS, CALL_WITH_TWO, min)
FOR_VECTORS(T, max, TWO_VECTORS, CALL_WITH_TWO, max)
WITH_SCALAR(min)
WITH_SCALAR(max)

FN float fma(float a, float b, float c) { return fmaf(a, b, c); }
FOR_VECTORS(T, fma, THREE_VECTORS, CALL_WITH_THREE, fma)
// clang-format on

#undef FOR_VECTORS
#undef ONE_VECTOR
#undef TWO_VECTORS
#undef THREE_VECTORS
#undef CALL_WITH_ONE
#undef CALL_WITH_TWO
#undef CALL_WITH_THREE
#undef INFIX
#undef UNARY
#undef WITH_SCALAR
#undef OPERATOR
#undef FLOAT_FUNCTION
#undef ORDERED

template <class T, class Limit>
FN T clamp(T value, Limit low, Limit high) {
  return min(max(value, low), high);
}

FN float dot(vec2 a, vec2 b) { return fma(a.y, b.y, a.x * b.x); }
FN float dot(vec4 a, vec4 b) { return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, a.x * b.x))); }
FN float pow(float base, float exponent) { return powf(base, exponent); }
FN float ldexp(float value, int exponent) { return ldexpf(value, exponent); }
FN float sign(float value) { return value > 0.0F ? 1.0F : value < 0.0F ? -1.0F : 0.0F; }

FN float intBitsToFloat(int bits) { return uintBitsToFloat(uint(bits)); }
FN int floatBitsToInt(float value) { return int(floatBitsToUint(value)); }
FN bool isnan(float value) { return (floatBitsToUint(value) & 0x7FFFFFFFU) > 0x7F800000U; }
FN bool isinf(float value) { return (floatBitsToUint(value) & 0x7FFFFFFFU) == 0x7F800000U; }

// `bits` is at least 1. The signed form extends the sign.
FN uint bitfieldExtract(uint value, int offset, int bits) { return value >> offset & ~0U >> (32 - bits); }
FN int bitfieldExtract(int value, int offset, int bits) {
  return int(uint(value) << (32 - offset - bits)) >> (32 - bits);
}
FN int findMSB(uint value) { return 31 - leading_zeros(value); }
FN int findMSB(int value) { return findMSB(uint(value < 0 ? ~value : value)); }
FN int findLSB(uint value) { return findMSB(value & (0U - value)); }

// Two 16-bit numbers in a word, the first in the low half. The narrow precision is bfloat16.
FN uint packHalf2x16(vec2 pair) { return round_to_halves(pair.x, pair.y); }
FN vec2 unpackHalf2x16(uint word) { return {widen_half(uint16_t(word)), widen_half(uint16_t(word >> 16))}; }
FN uint pack_narrow(vec2 pair) { return round_to_bfloats(pair.x, pair.y); }
FN vec2 unpack_narrow(uint word) { return {uintBitsToFloat(word << 16), uintBitsToFloat(word & 0xFFFF0000U)}; }

}  // namespace treadle::dialect
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
