// Learning a byte-level BPE vocabulary from text.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "text/splitter.h"
#include "text/tokenizer.h"

namespace treadle {

// Keeps one copy of each distinct word, so its memory grows with their number and not with the corpus.
class BpeTrainer {
 public:
  BpeTrainer();

  // Counts the words that GPT-2's rule finds, leaving out any "<|endoftext|>". Throws unless `document` is UTF-8.
  void add(std::string_view document);

  // Id 0 is "<|endoftext|>", the next 256 are the bytes, and the rest are merges: each time of the commonest pair, and
  // among equals of the one whose bytes sort last. The vocabulary is smaller than asked if no pair is left.
  std::shared_ptr<const Tokenizer> train(int64_t vocab_size) const;

 private:
  struct WordHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  Splitter splitter_;
  std::unordered_map<std::string, int64_t, WordHash, std::equal_to<>> word_counts_;
};

}  // namespace treadle
