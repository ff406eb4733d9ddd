// Finding added tokens in a text.
#pragma once

#include <array>
#include <functional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/bpe_rules.h"
#include "text/tokenizer.h"

namespace treadle {

class AddedTokenFinder {
 public:
  // Gets a stretch without added tokens, never empty, and whether the text starts with it.
  using Visitor = std::function<void(std::string_view stretch, bool first)>;

  // `spelling` is what stands for the token in the texts to be searched, and is not empty.
  void add(std::string_view spelling, const AddedToken& token);

  // In the order of the text, appends the leftmost, longest matches to `tokens` and visits what lies between them.
  void split(std::string_view text, Specials specials, std::vector<Token>& tokens, const Visitor& visit) const;

 private:
  struct Match {
    const AddedToken* token = nullptr;
    size_t size = 0;
  };

  Match longest_at_start(std::string_view text) const;

  // A trie whose root is node 0.
  std::unordered_map<size_t, size_t> children_;    // by node * 256 + byte
  std::unordered_map<size_t, AddedToken> tokens_;  // by the node where one ends
  std::array<bool, 256> starts_token_{};
  bool all_special_ = true;
};

}  // namespace treadle
