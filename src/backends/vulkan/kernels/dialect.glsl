// The kernels' dialect, as GLSL. docs/kernels.md describes it.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#ifdef NEEDS_matrices
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#ifdef NEEDS_integer_dot
#extension GL_EXT_integer_dot_product : require
#endif

// clang-format off
// SignedZeroInfNanPreserve for float32. Without it a driver may assume that no number is infinite or NaN.
spirv_execution_mode(capabilities = [4466], 4461, 32);

layout(constant_id = 0) const int kLanes = 32;
// A cooperative matrix product is [M, K] by [K, N], in float16 with float32 sums.
layout(constant_id = 1) const int kMatrixM = 16;
layout(constant_id = 2) const int kMatrixN = 16;
layout(constant_id = 3) const int kMatrixK = 16;

uvec2 advanced(uvec2 address, uint count, uint bytes) {
  uvec2 distance;
  umulExtended(count, bytes, distance.y, distance.x);
  uint carry;
  const uint low = uaddCarry(address.x, distance.x, carry);
  return uvec2(low, address.y + distance.y + carry);
}

#define POINTER(Name, Element, bytes) \
  layout(buffer_reference, std430, buffer_reference_align = bytes) buffer Name { Element at[]; }; \
  const uint bytes_in_##Name = bytes;
POINTER(Floats, float, 4)
POINTER(Float2s, vec2, 8)
POINTER(Float4s, vec4, 16)
POINTER(Ints, int, 4)
POINTER(Words, uint, 4)
POINTER(Word2s, uvec2, 8)
POINTER(Word4s, uvec4, 16)
layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer CoherentFloats { float at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer CoherentInts { int at[]; };

layout(buffer_reference, std430, buffer_reference_align = 16) restrict readonly buffer ArgumentWords { uint at[]; };
// The first words come with the dispatch too, which saves most kernels a wait for memory. recording.cpp fills this.
const int kPushedWords = 29;
layout(push_constant) uniform Dispatch {
  ArgumentWords words;
  int first_group;
  uint pushed[kPushedWords];
} dispatch;

// The compiler cannot tell pointers apart in overloads, so these take the type.
#define ROW(Type, from, row, stride) Type(advanced(uvec2(from), row, uint(stride) * bytes_in_##Type))
#define OFFSET(Type, from, count) ROW(Type, from, count, 1)

#define WORD(word) ((word) < kPushedWords ? dispatch.pushed[(word) % kPushedWords] : dispatch.words.at[word])
#define ADDRESS(word) uvec2(WORD(word), WORD((word) + 1))

#define FN
#define CONSTANT const
#define UNROLL [[unroll]]
#define INOUT(Type, name) inout Type name
#define INOUT_ARRAY(Type, name, count) inout Type name[count]
#define THREADS(count) const int kThreads = count; layout(local_size_x = count) in;
#define SHARED(Type, name, count) shared Type name[count];
#define OPTION(name, values)
#define SKIP(condition)
#define NEEDS(feature)
#define INPUT(Type, name) Type name = Type(ADDRESS(slot_##name));
#define OUTPUT(Type, name) Type name = Type(ADDRESS(slot_##name));
#define INPUTS(Type, name, count) Type name(int i) { return Type(address_argument(slot_##name + 2 * i)); }
#define OUTPUTS(Type, name, count) Type name(int i) { return Type(address_argument(slot_##name + 2 * i)); }
#define PARAMETER(Type, name) Type name = Type##_argument(WORD(slot_##name));
#define TABLE(name, count) uint name(int i) { return dispatch.words.at[slot_##name + i]; }
#define FOLDED(name, count) uint name(int i) { return folded_##name[i]; }
#define ENTRY_POINT void main() { run(); }
// clang-format on

uvec2 address_argument(int word) { return uvec2(dispatch.words.at[word], dispatch.words.at[word + 1]); }
int int_argument(uint word) { return int(word); }
uint uint_argument(uint word) { return word; }
bool bool_argument(uint word) { return word != 0; }
float float_argument(uint word) { return uintBitsToFloat(word); }

int group_index() { return dispatch.first_group + int(gl_WorkGroupID.x); }
int lane_index() { return int(gl_SubgroupInvocationID); }
int subgroup_index() { return int(gl_SubgroupID); }
int thread_index() { return subgroup_index() * kLanes + lane_index(); }

void sync_group() { barrier(); }
void sync_group_memory() {
  groupMemoryBarrier();
  barrier();
}
void sync_subgroup() { subgroupBarrier(); }
void prefetch_words(Words from, int count) {}

float shuffle(float value, int lane) { return subgroupShuffle(value, lane); }
int shuffle(int value, int lane) { return subgroupShuffle(value, lane); }
float shuffle_xor(float value, int mask) { return subgroupShuffleXor(value, mask); }
int shuffle_xor(int value, int mask) { return subgroupShuffleXor(value, mask); }
float subgroup_sum(float value) { return subgroupAdd(value); }
int subgroup_sum(int value) { return subgroupAdd(value); }
float subgroup_max(float value) { return subgroupMax(value); }

// Two 16-bit numbers in a word, the first in the low half, in the device's narrow precision.
CONSTANT bool kNarrowIsHalf = true;
// packHalf2x16 may round toward zero, which would shrink every operand, so mantissas are first rounded to the nearest.
uint pack_narrow(vec2 pair) {
  const uvec2 bits = floatBitsToUint(pair);
  const vec2 nearest = uintBitsToFloat((bits + 0xFFFU + (bits >> 13 & 1U)) & 0xFFFFE000U);
  return packHalf2x16(mix(nearest, pair, isnan(pair)));
}
vec2 unpack_narrow(uint word) { return unpackHalf2x16(word); }
