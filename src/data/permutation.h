// A random order of any number of things, in constant memory.
#pragma once

#include <bit>
#include <cstdint>

#include "core/random.h"

namespace treadle {

// Where `index` goes in the order of [0, size) that `random` stands for.
// A Feistel network permutes the next power of 4; following its cycle until it is below `size` again permutes
// [0, size), in at most 4 steps on average.
constexpr uint64_t permuted(uint64_t index, uint64_t size, Random random) {
  constexpr uint64_t kRounds = 8;  // Four would do for large sizes, but halves of a few bits mix slowly.
  const int half_bits = (static_cast<int>(std::bit_width(size - 1)) + 1) / 2;
  const uint64_t half_mask = (uint64_t{1} << half_bits) - 1;
  do {
    for (uint64_t round = 0; round < kRounds; ++round) {
      const uint64_t high = index >> half_bits;
      const uint64_t low = index & half_mask;
      index = (low << half_bits) | (high ^ (random.bits(low * kRounds + round) & half_mask));
    }
  } while (index >= size);
  return index;
}

}  // namespace treadle
