// The registers of pointwise.kernel. Real ones cannot be indexed, so they are in shared memory, where a thread touches
// only its own. Inputs are copied there without waiting for each other.
#ifndef FORMULA_REGISTERS_INC
#define FORMULA_REGISTERS_INC

#include "narrow_quads.inc"

#define UNROLL_IF_FOLDED

SHARED(vec4, registers, kRoom* kThreads)

FN int place_of(uint number, int quad) { return (int(number) * kQuads + quad) * kThreads + thread_index(); }

FN vec4 get_register(uint number, int quad) { return registers[place_of(number, quad)]; }
FN void set_register(uint number, int quad, vec4 value) { registers[place_of(number, quad)] = value; }

FN void fetch_to_register(uint number, int quad, Float4s from, int index) {
  copy_async(&registers[place_of(number, quad)], &from.at[index]);
}

// The register holds the packed words until widen_register().
FN void fetch_narrow_to_register(uint number, int quad, Word2s from, int index) {
  copy_async<8>(&registers[place_of(number, quad)], &from.at[index]);
}

FN void widen_register(uint number) {
  UNROLL for (int q = 0; q < kQuads; ++q) {
    set_register(number, q, widen_quad(elements_as<uvec2>(registers)[2 * place_of(number, q)]));
  }
}

FN void wait_for_registers() {
  commit_copies();
  wait_for_copies<0>();
}

#endif
