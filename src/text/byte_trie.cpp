#include "text/byte_trie.h"

#include <utility>

namespace treadle {
namespace {

uint64_t edge_from(uint32_t parent, char byte) { return uint64_t{parent} << 8 | static_cast<uint8_t>(byte); }

}  // namespace

size_t ByteTrie::slot_of(uint64_t edge) const {
  const size_t mask = slots_.size() - 1;
  for (size_t slot = edge * 0x9E3779B97F4A7C15 >> 32;; ++slot) {
    const Node& node = slots_[slot & mask];
    if (node.number == 0 || node.edge == edge) return slot & mask;
  }
}

void ByteTrie::grow() {
  for (const Node& node : std::exchange(slots_, std::vector<Node>(2 * slots_.size()))) {
    if (node.number != 0) slots_[slot_of(node.edge)] = node;
  }
}

void ByteTrie::add(std::string_view key, int32_t value) {
  while (2 * (node_count_ + key.size()) > slots_.size()) grow();
  Node root;
  Node* node = &root;
  for (const char byte : key) {
    const uint64_t edge = edge_from(node->number, byte);
    node = &slots_[slot_of(edge)];
    if (node->number == 0) *node = {edge, ++node_count_};
  }
  if (node->value < 0) node->value = value;
}

ByteTrie::Match ByteTrie::longest_at_start(std::string_view text) const {
  Match match;
  uint32_t parent = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const Node& node = slots_[slot_of(edge_from(parent, text[at]))];
    if (node.number == 0) break;
    if (node.value >= 0) match = {node.value, at + 1};
    parent = node.number;
  }
  return match;
}

}  // namespace treadle
