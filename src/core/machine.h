// What this process may use of the machine, and what it uses. Memory is in bytes.
#pragma once

#include <cstdint>
#include <string>

namespace treadle {

// Logical cores within the affinity mask and the container's CPU quota. At least 1.
int usable_cores();

// How much more can be allocated without swapping or passing a container's or the process's limit.
int64_t available_memory();

int64_t resident_memory();
int64_t peak_resident_memory();

// Such as "AMD EPYC 9R14"; the architecture's name where the system gives none.
std::string processor_name();

// Of one core; 1 MiB where the system does not say.
int64_t level2_cache_bytes();

// Gives the system what the allocator holds but nothing uses.
void return_freed_memory();

}  // namespace treadle
