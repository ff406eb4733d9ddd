// Encoding many texts that mostly start alike, without encoding that start each time.
#pragma once

#include "text/tokenizer.h"

namespace treadle {

class PrefixEncoder {
 public:
  // The tokenizer must outlive it.
  explicit PrefixEncoder(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  // The same as Tokenizer::encode_marked() for a whole text.
  std::vector<Token> encode(const MarkedText& text);

 private:
  TextPart next_part() const { return settled_.empty() ? TextPart::kStart : TextPart::kContinuation; }
  void settle(const MarkedText& rest, const std::vector<Token>& rest_tokens);

  const Tokenizer& tokenizer_;
  MarkedText settled_;  // It ends where the tokenizer can cut.
  std::vector<Token> settled_tokens_;
};

}  // namespace treadle
