#include "chat/prefix_encoder.h"

namespace treadle {

std::vector<Token> PrefixEncoder::encode(const MarkedText& text) {
  if (!text.starts_with(settled_)) {
    settled_ = {};
    settled_tokens_.clear();
  }
  const MarkedText rest = text.substr(settled_.size());
  const std::vector<Token> rest_tokens = tokenizer_.encode_marked(rest, next_part());
  std::vector<Token> tokens = settled_tokens_;
  tokens.append_range(rest_tokens);
  settle(rest, rest_tokens);
  return tokens;
}

void PrefixEncoder::settle(const MarkedText& rest, const std::vector<Token>& rest_tokens) {
  constexpr size_t kUnsettledBytes = 4096;  // Templates rewrite the last turns, so those wait.
  if (rest.size() < 2 * kUnsettledBytes) return;
  const size_t limit = rest.size() - kUnsettledBytes;
  const size_t cut = tokenizer_.last_cut(rest.bytes().substr(0, limit));
  const MarkedText start = rest.substr(0, cut);
  const std::vector<Token> start_tokens = tokenizer_.encode_marked(start, next_part());
  std::vector<Token> both = start_tokens;
  both.append_range(tokenizer_.encode_marked(rest.substr(cut), TextPart::kContinuation));
  if (both != rest_tokens) return;  // One huge word has no place to cut.
  settled_.append(start);
  settled_tokens_.append_range(start_tokens);
}

}  // namespace treadle
