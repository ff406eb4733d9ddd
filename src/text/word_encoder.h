// One word to its tokens.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "text/byte_trie.h"
#include "text/merger.h"
#include "text/tokenizer_rules.h"

namespace treadle {

class WordEncoder {
 public:
  // What one thread keeps from word to word: chiefly the tokens of recent words, since most words recur.
  class Memory {
    friend WordEncoder;

    // One cache line.
    struct alignas(64) Entry {
      std::array<char, 30> word;
      uint8_t word_size;
      uint8_t token_count;
      std::array<Token, 8> tokens;
    };

    std::vector<Entry> entries_;  // by hash; a new word evicts the one in its place
    Merger merger_;
  };

  // `rules` must outlive the encoder.
  explicit WordEncoder(const TokenizerRules& rules);
  WordEncoder(const WordEncoder&) = delete;
  WordEncoder& operator=(const WordEncoder&) = delete;

  // `word` is valid UTF-8, and not empty.
  void append(std::string_view word, Memory& memory, std::vector<Token>& tokens) const;

 private:
  void append_uncached(std::string_view word, Merger& merger, std::vector<Token>& tokens) const;
  void append_longest_pieces(std::string_view word, std::vector<Token>& tokens) const;
  void append_bytes(std::string_view bytes, std::vector<Token>& tokens) const;
  void append_characters(std::string_view word, std::vector<Token>& tokens) const;

  const TokenizerRules& rules_;
  TextIndex text_pieces_;  // These two are filled only if the rules use them.
  ByteTrie longest_pieces_;
  std::array<Token, 256> byte_tokens_{};  // kNoToken for a byte that the vocabulary lacks
  MergeTable merges_;
};

}  // namespace treadle
