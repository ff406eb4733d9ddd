// A stable radix sort on the device, without atomics, in time linear in the number of keys.
#pragma once

#include "backends/gpu/plan.h"

namespace treadle::gpu {

struct Sorted {
  Ref keys;
  Ref origins;  // Where each key was.
};

// Keys that are negative or above `limit` become `limit`. Three launches for every nine bits of that.
Sorted add_stable_sort(Plan& plan, Ref keys, int64_t limit);

// `arguments`, and those that kernels/sorted.inc declares.
std::vector<Argument> with_sorted(const Sorted& sorted, std::vector<Argument> arguments);

}  // namespace treadle::gpu
