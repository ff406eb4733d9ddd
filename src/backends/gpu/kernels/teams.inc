// A team is consecutive threads that share a row or a head. Its size is a power of two, up to the whole group.
#ifndef TEAMS_INC
#define TEAMS_INC
#include "reductions.inc"

// In a fixed order. Every thread of the group must call it, and gets its own team's sum.
FN float team_sum(float value, int size) {
  if (size < kLanes) {
    for (int mask = size >> 1; mask > 0; mask >>= 1) value += shuffle_xor(value, mask);
    return value;
  }
  value = subgroup_sum(value);
  if (size == kLanes) return value;
  sync_group();  // The last call's results may still be in use.
  if (lane_index() == 0) subgroup_results[subgroup_index()] = value;
  sync_group();
  const int count = size / kLanes;
  float total = 0.0F;
  for (int i = 0; i < count; ++i) total += subgroup_results[(subgroup_index() & -count) + i];
  return total;
}

#endif
