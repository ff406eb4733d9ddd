// Stacks that take turns on one thread, without a system call. For x86-64.
#pragma once

#include <cstddef>

namespace treadle::harness {

// A fiber that is not running is the top of its stack.
using Fiber = void*;

// One that will start in `entry`, which must not return. It replaces the last fiber made with that index.
Fiber make_fiber(int index, void (*entry)());

// Suspends the caller into `from`, and resumes `to`.
extern "C" void switch_fiber(Fiber* from, Fiber to);

}  // namespace treadle::harness
