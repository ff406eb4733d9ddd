// Keeps what the backward pass needs of the forward one in 16 bits, beside a frozen base, where it is most of the
// memory.
#pragma once

#include "backends/cpu/plan.h"

namespace treadle::cpu {

class Shelf {
 public:
  explicit Shelf(Plan& plan);

  // These add steps, and come before and after those of the node with this index.
  void fetch_for(size_t node);
  void put_away_after(size_t node);

 private:
  Plan& plan_;
  std::map<size_t, std::vector<ValueId>> leaving_;  // By node, as the next.
  std::map<size_t, std::vector<ValueId>> returning_;
  std::map<ValueId, Ref<ShortBlock>> kept_;
};

}  // namespace treadle::cpu
