#include "backends/gpu/lowering/stable_sort.h"

#include <bit>
#include <utility>

namespace treadle::gpu {

Sorted add_stable_sort(Plan& plan, Ref keys, int64_t limit) {
  constexpr int64_t kChunkKeys = 256;
  constexpr int64_t kMostDigitBits = 9;  // One pass for up to 511 experts, and two for up to 262,143 words.
  assert(limit > 0);
  const int64_t bits = std::bit_width(static_cast<uint64_t>(limit));
  const int64_t digit_bits = ceil_div(bits, ceil_div(bits, kMostDigitBits));
  const int64_t digits = int64_t{1} << digit_bits;
  const int64_t count = keys.size();
  const int64_t chunks = ceil_div(count, kChunkKeys);

  Sorted sorted{keys};
  for (int64_t shift = 0; shift < bits; shift += digit_bits) {
    const auto with_digits = [&](std::vector<Argument> arguments) {
      arguments.insert(arguments.end(), {{"keys", sorted.keys},
                                         {"count", count},
                                         {"key_limit", limit},
                                         {"shift", shift},
                                         {"digits", digits},
                                         {"chunks", chunks}});
      return arguments;
    };
    const Ref counts = plan.temporary(digits, chunks);
    const Ref totals = plan.temporary(1, digits);
    const Sorted moved{plan.temporary(1, count), plan.temporary(1, count)};
    plan.launch("sort_count", chunks, with_digits({{"counts", counts}}));
    plan.launch("sort_offsets", digits, {{"counts", counts}, {"totals", totals}, {"chunks", chunks}});
    plan.launch("sort_move", chunks,
                with_digits({{"origins", sorted.origins},
                             {"offsets", counts},
                             {"totals", totals},
                             {"moved_keys", moved.keys},
                             {"moved_origins", moved.origins}}));
    sorted = moved;
  }
  return sorted;
}

std::vector<Argument> with_sorted(const Sorted& sorted, std::vector<Argument> arguments) {
  arguments.insert(arguments.end(),
                   {{"sorted_keys", sorted.keys}, {"origins", sorted.origins}, {"key_count", sorted.keys.size()}});
  return arguments;
}

}  // namespace treadle::gpu
