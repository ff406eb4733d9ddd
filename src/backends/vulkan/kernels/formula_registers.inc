// The registers of pointwise.kernel. Once the driver has unrolled the folded code, every index is a constant.
#ifndef FORMULA_REGISTERS_INC
#define FORMULA_REGISTERS_INC

#include "narrow_quads.inc"

#define UNROLL_IF_FOLDED UNROLL

vec4 registers[kRoom];

vec4 get_register(uint number, int quad) { return registers[int(number) * kQuads + quad]; }
void set_register(uint number, int quad, vec4 value) { registers[int(number) * kQuads + quad] = value; }
void fetch_to_register(uint number, int quad, Float4s from, int index) { set_register(number, quad, from.at[index]); }
void fetch_narrow_to_register(uint number, int quad, Word2s from, int index) {
  set_register(number, quad, widen_quad(from.at[index]));
}
void wait_for_registers() {}
void widen_register(uint number) {}

#endif
