#include "generate/page_pool.h"

#include <cassert>
#include <ranges>

namespace treadle {

bool PagePool::grow(int32_t slot, int64_t count) {
  const bool grows = counts_[slot] < count;
  while (counts_[slot] < count) {
    if (free_.empty()) {
      free_.push_back(std::ssize(holders_));
      holders_.push_back(0);
    }
    append(slot, free_.back());
    free_.pop_back();
  }
  return grows;
}

void PagePool::share(int32_t from, int32_t to, int64_t count) {
  assert(counts_[to] == 0 && count <= counts_[from]);
  for (const int32_t page : pages(from).first(count)) append(to, page);
}

void PagePool::release(int32_t slot, int64_t kept) {
  // Last to first, so that the next sequence gets them in order.
  for (const int32_t page : std::views::reverse(pages(slot).subspan(kept))) {
    if (--holders_[page] == 0) free_.push_back(page);
  }
  counts_[slot] = static_cast<int32_t>(kept);
}

void PagePool::append(int32_t slot, int32_t page) {
  assert(counts_[slot] < pages_per_slot_);
  table_[slot * pages_per_slot_ + counts_[slot]++] = page;
  ++holders_[page];
}

}  // namespace treadle
