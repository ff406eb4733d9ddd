// The kernels' dialect, as C++. docs/kernels.md describes it. A kernel is the body of a struct, of which each thread
// has its own. platform.h is the GPU's, or the tests' that runs the same source on the host.
#pragma once

#include "instructions.h"
#include "platform.h"
#include "vectors.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define CONSTANT static constexpr
#define INOUT(Type, name) Type& name
#define INOUT_ARRAY(Type, name, count) Type(&name)[count]
#define ROW(Type, from, row, stride) row_of(Type(from), row, stride)
#define OFFSET(Type, from, count) ROW(Type, from, count, 1)
#define THREADS(count) static constexpr int kThreads = count;
#define SHARED(Type, name, count)                             \
  static constexpr int bytes_##name = sizeof(Type) * (count); \
  Elements<Type> name = shared_elements<Type>(offset_##name, count);
#define OPTION(name, values)
#define SKIP(condition)
#define NEEDS(feature)
#define INPUT(Type, name) Type name = Type::to(address_argument(slot_##name));
#define OUTPUT(Type, name) INPUT(Type, name)
#define INPUTS(Type, name, count) \
  FN Type name(int i) const { return Type::to(address_argument(slot_##name + 2 * i)); }
#define OUTPUTS(Type, name, count) INPUTS(Type, name, count)
#define PARAMETER(Type, name) Type name = Type##_argument(argument_words[slot_##name]);
#define TABLE(name, count) \
  FN uint name(int i) const { return argument_words[slot_##name + i]; }
#define FOLDED(name, count) TABLE(name, count)
// NOLINTEND(bugprone-macro-parentheses)

namespace treadle::dialect {

inline constexpr int kLanes = 32;
inline constexpr bool kNarrowIsHalf = false;

constexpr int shared_room(int bytes) { return (bytes + 127) / 128 * 128; }

template <class T>
struct Pointer {
  Pointer() = default;
  template <class Other>
  FN explicit Pointer(Pointer<Other> other) : at(global_elements<T>(address_of(other.at))) {}

  FN static Pointer to(uint64_t address) {
    Pointer pointer;
    pointer.at = global_elements<T>(address);
    return pointer;
  }

  Elements<T> at;
};

using Floats = Pointer<float>;
using Float2s = Pointer<vec2>;
using Float4s = Pointer<vec4>;
using Ints = Pointer<int>;
using Words = Pointer<uint>;
using Word2s = Pointer<uvec2>;
using Word4s = Pointer<uvec4>;
using CoherentFloats = Floats;
using CoherentInts = Ints;

template <class T>
FN Pointer<T> row_of(Pointer<T> from, int row, int stride) {
  return Pointer<T>::to(address_of(from.at) + uint64_t{static_cast<uint>(row)} * static_cast<uint>(stride) * sizeof(T));
}

struct Thread {
  // How many groups must fit on a core, which limits a thread's registers. With 0 the compiler chooses, and may spill a
  // few to fit one more; a kernel prevents that by defining this constant itself.
  static constexpr int kResidentGroups = 0;

  FN uint64_t address_argument(int word) const {
    return argument_words[word] | uint64_t{argument_words[word + 1]} << 32;
  }

  const uint* argument_words;
};

FN int int_argument(uint word) { return static_cast<int>(word); }
FN uint uint_argument(uint word) { return word; }
FN bool bool_argument(uint word) { return word != 0; }
FN float float_argument(uint word) { return uintBitsToFloat(word); }

FN int lane_index() { return thread_index() % kLanes; }
FN int subgroup_index() { return thread_index() / kLanes; }
FN void sync_group_memory() { sync_group(); }

FN void prefetch_words(Words from, int count) { prefetch_bytes(from.at, 4 * count); }

template <class T>
FN T subgroup_sum(T value) {
  UNROLL for (int mask = kLanes / 2; mask > 0; mask /= 2) value += shuffle_xor(value, mask);
  return value;
}

FN float subgroup_max(float value) {
  UNROLL for (int mask = kLanes / 2; mask > 0; mask /= 2) value = max(value, shuffle_xor(value, mask));
  return value;
}

}  // namespace treadle::dialect
