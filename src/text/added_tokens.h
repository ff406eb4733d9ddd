// Finding added tokens in a text.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "text/byte_trie.h"
#include "text/tokenizer.h"
#include "text/tokenizer_rules.h"

namespace treadle {

class AddedTokenFinder {
 public:
  // Gets a stretch without added tokens, never empty, and whether the text starts with it.
  using Visitor = std::function<void(std::string_view stretch, bool first)>;

  // `spelling` is what stands for the token in the texts to be searched, and is not empty. A `guarded` token
  // takes no marked byte.
  void add(std::string_view spelling, const AddedToken& token, bool guarded);

  // In the order of the text, appends the leftmost, longest matches to `tokens` and visits what lies between them.
  // `marks` are empty, or those of a MarkedText.
  void split(std::string_view text, std::string_view marks, Specials specials, std::vector<Token>& tokens,
             const Visitor& visit) const;
  bool has_guarded() const { return std::ranges::contains(guarded_, true); }

 private:
  std::vector<AddedToken> tokens_;
  std::vector<bool> guarded_;
  ByteTrie spellings_;  // to places in tokens_
  std::array<bool, 256> starts_token_{};
  bool all_special_ = true;
};

}  // namespace treadle
