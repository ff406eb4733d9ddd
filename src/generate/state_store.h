// What a session remembers, each layer's on its device. Each slot holds a sequence: pages of every cache, and a row of
// every recurrent state.
#pragma once

#include "generate/budget.h"
#include "generate/page_pool.h"
#include "generate/snapshot.h"
#include "models/outline.h"

namespace treadle {

// Only a sequence's last page is written to, so others can share its full ones. An empty slot's rows are left as
// they were: operations ignore them at position 0.
class StateStore {
 public:
  // Throws if a device could not hold every slot full. The backend must outlive it.
  StateStore(Backend& backend, const Outline& outline, int32_t slots, int64_t context_length);

  // As Bindings gives them.
  Value cache(Graph& graph, const std::string& name) const { return graph.tensor(caches_.at(name)); }
  Value state(Graph& graph, const std::string& name) const { return graph.tensor(states_.at(name)); }
  // None if there is no cache.
  Value page_table(Graph& graph) const { return caches_.empty() ? Value{} : graph.tensor(page_table_); }

  int32_t length(int32_t slot) const { return lengths_[slot]; }
  // In pages that a slot holds. A shared one counts once.
  int64_t cached_bytes() const { return pool_.used() * page_bytes_; }
  // Allocated, but perhaps taking no memory yet. A GPU has none such.
  DeviceBytes untouched_bytes() const;

  // Makes room for the tokens of a pass, which has to run next.
  void extend(std::span<const Sequence> sequences);
  void clear(int32_t slot);
  void fork(int32_t from, int32_t to);
  Snapshot snapshot(int32_t slot) const;
  void restore(int32_t slot, const Snapshot& snapshot);
  Snapshot checkpoint(int32_t slot) const;
  void rewind(int32_t slot, const Snapshot& checkpoint);
  bool is_recurrent() const { return !states_.empty(); }

 private:
  int64_t pages_for(int64_t tokens) const;
  void grow(int32_t slot, int64_t tokens);
  // The rows of `cache` that hold tokens, in the slot's page number `index`.
  Tensor page(const Tensor& cache, int32_t slot, int64_t index) const;

  Backend& backend_;
  Outline outline_;
  int64_t page_bytes_;   // Of one page, in all caches together.
  int64_t state_bytes_;  // Of one slot, in all states together.
  PagePool pool_;
  std::vector<int32_t> lengths_;
  int32_t untouched_slots_;  // Those after the last that has been used.
  Tensor page_table_;
  bool table_is_stale_ = false;
  std::map<std::string, Tensor> caches_;  // [pages * kPageTokens, width]
  std::map<std::string, Tensor> states_;  // [slots, width]
};

}  // namespace treadle
