// Finding the longest of many byte strings that a text starts with.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace treadle {

class ByteTrie {
 public:
  struct Match {
    int32_t value = 0;
    size_t size = 0;  // 0 if nothing matches
  };

  // `key` is not empty, and `value` is not negative. Of two values for one key, the first counts.
  void add(std::string_view key, int32_t value);
  Match longest_at_start(std::string_view text) const;

 private:
  // A node other than the root, which is number 0, is stored under its parent's number and its last byte.
  struct Node {
    uint64_t edge = 0;
    uint32_t number = 0;  // 0 in a free slot
    int32_t value = -1;
  };

  size_t slot_of(uint64_t edge) const;
  void grow();

  std::vector<Node> slots_ = std::vector<Node>(2);  // open addressing, at most half full; the size is a power of two
  uint32_t node_count_ = 0;
};

}  // namespace treadle
