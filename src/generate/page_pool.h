// Which pages of the caches belong to which slot. Slots may share pages, and a page is free once none holds it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace treadle {

// There are pages enough for every slot to be full without sharing any.
class PagePool {
 public:
  PagePool(int32_t slots, int64_t pages_per_slot)
      : pages_per_slot_(pages_per_slot), table_(slots * pages_per_slot), counts_(slots) {}

  // [slots, pages a slot]. Entries past a slot's pages mean nothing.
  std::span<const int32_t> table() const { return table_; }
  std::span<const int32_t> pages(int32_t slot) const { return table().subspan(slot * pages_per_slot_, counts_[slot]); }
  int64_t used() const { return std::ssize(holders_) - std::ssize(free_); }
  // Those that no slot has ever held, which take no memory yet.
  int64_t untouched() const { return std::ssize(table_) - std::ssize(holders_); }

  // Gives the slot pages of its own until it has `count`. Returns whether it took any.
  bool grow(int32_t slot, int64_t count);
  // `to`, which is empty, gets the first `count` pages of `from`.
  void share(int32_t from, int32_t to, int64_t count);
  // All but the first `kept`.
  void release(int32_t slot, int64_t kept = 0);
  bool is_shared(int32_t page) const { return holders_[page] > 1; }

 private:
  void append(int32_t slot, int32_t page);

  int64_t pages_per_slot_;
  std::vector<int32_t> table_;
  std::vector<int32_t> counts_;   // For each slot.
  std::vector<int32_t> holders_;  // For each page that has been touched, how many slots hold it.
  std::vector<int32_t> free_;     // Touched, and so preferred to the others.
};

}  // namespace treadle
