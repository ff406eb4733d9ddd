// Sums and maxima over a whole group, in a fixed order. Every thread must call them, and every thread gets the result.
#ifndef REDUCTIONS_INC
#define REDUCTIONS_INC

SHARED(float, subgroup_results, kThreads / kLanes)

FN float group_sum(float value) {
  value = subgroup_sum(value);
  sync_group();  // The last call's results may still be in use.
  if (lane_index() == 0) subgroup_results[subgroup_index()] = value;
  sync_group();
  float total = 0.0F;
  for (int i = 0; i < kThreads / kLanes; ++i) total += subgroup_results[i];
  return total;
}

FN float group_max(float value) {
  value = subgroup_max(value);
  sync_group();
  if (lane_index() == 0) subgroup_results[subgroup_index()] = value;
  sync_group();
  for (int i = 0; i < kThreads / kLanes; ++i) value = max(value, subgroup_results[i]);
  return value;
}

#endif
