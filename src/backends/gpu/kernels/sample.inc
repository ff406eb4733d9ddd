// What the two sampling kernels share. An entry is a logit's key and its id, and entries are in order of both: the
// likeliest first, and of equals the lower id. For each slice of a row, `entries` has them in that order, and `masses`
// has the running sum of their weights, relative to the slice's first.
#ifndef SAMPLE_INC
#define SAMPLE_INC
#include "functions.inc"
#include "reductions.inc"

INPUT(Floats, requests)
PARAMETER(int, request_width)
PARAMETER(int, width)

CONSTANT int kSlice = 1024;
CONSTANT float kLowestLogit = -3.4028234e38F;

// As in ops/sample_request.h.
CONSTANT int kVocabSize = 0;
CONSTANT int kTemperature = 1;
CONSTANT int kTopK = 2;
CONSTANT int kTopP = 3;
CONSTANT int kMinP = 4;
CONSTANT int kRandom = 5;
CONSTANT int kRepeat = 6;
CONSTANT int kPresence = 7;
CONSTANT int kFrequency = 8;
CONSTANT int kFieldCount = 9;

int slices = (width + kSlice - 1) / kSlice;

// It falls as the logit rises. A NaN comes first, as infinity does, and both zeros are one.
FN uint key_of(float logit) {
  const uint bits = is_nan(logit) ? 0x7F800000U : floatBitsToUint(logit);
  return bits > 0x80000000U ? bits : 0x7FFFFFFFU - (bits & 0x7FFFFFFFU);
}

FN float logit_of(uint key) { return uintBitsToFloat(key >= 0x80000000U ? key : 0x7FFFFFFFU - key); }

FN bool is_before(uvec2 a, uvec2 b) { return a.x < b.x || (a.x == b.x && a.y < b.y); }

FN float weight_of(uint key, uint best_key, float temperature) {
  const float logit = logit_of(key);
  return is_finite(logit) ? exponential((logit - logit_of(best_key)) / temperature) : 0.0F;
}

SHARED(uvec2, subgroup_firsts, kThreads / kLanes)

// The first of all the threads' entries.
FN uvec2 group_first(uvec2 entry) {
  for (int mask = kLanes / 2; mask > 0; mask /= 2) {
    const uvec2 other = uvec2(uint(shuffle_xor(int(entry.x), mask)), uint(shuffle_xor(int(entry.y), mask)));
    if (is_before(other, entry)) entry = other;
  }
  sync_group();  // The last call's results may still be in use.
  if (lane_index() == 0) subgroup_firsts[subgroup_index()] = entry;
  sync_group();
  for (int i = 0; i < kThreads / kLanes; ++i) {
    if (is_before(subgroup_firsts[i], entry)) entry = subgroup_firsts[i];
  }
  return entry;
}

#endif
