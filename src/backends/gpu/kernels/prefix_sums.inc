// Running sums of whole numbers over a group. Every thread must call them.
#ifndef PREFIX_SUMS_INC
#define PREFIX_SUMS_INC

SHARED(int, subgroup_totals, kThreads / kLanes)

// The sum of the values of the threads before this one. `total` becomes that of all.
FN int group_sum_before(int value, INOUT(int, total)) {
  int through = value;
  UNROLL for (int gap = 1; gap < kLanes; gap *= 2) {
    const int earlier = shuffle(through, max(lane_index() - gap, 0));
    if (lane_index() >= gap) through += earlier;
  }
  sync_group();  // The last call's totals may still be in use.
  if (lane_index() == kLanes - 1) subgroup_totals[subgroup_index()] = through;
  sync_group();
  int before = through - value;
  total = 0;
  for (int i = 0; i < kThreads / kLanes; ++i) {
    if (i < subgroup_index()) before += subgroup_totals[i];
    total += subgroup_totals[i];
  }
  return before;
}

#endif
