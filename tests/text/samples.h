// Texts and tokenizers that the tests in this folder share.
#pragma once

#include <fmt/format.h>

#include <array>
#include <string>
#include <vector>

#include "core/random.h"
#include "support/files.h"
#include "text/bpe_trainer.h"
#include "text/tokenizer.h"

namespace treadle::test {

// Fragments that split rules and normalisers treat specially, in a random order.
inline std::string awkward_text(uint64_t seed, int fragments) {
  constexpr auto kFragments = std::to_array<std::string_view>(
      {"\u00E9", "e\u0301", "½",  "1234567", "\r\n",  "\n",   " ", "     ", "\t",  "🦙", "щ",
       "歪",     "。",      "'s", "'",       "Hello", " the", "a", "aaa",   "...", "-",  "<|endoftext|>",
       "<s>",    "\u00A0"});
  std::string text;
  for (int index = 0; index < fragments; ++index) text += kFragments[Random(seed).below(kFragments.size(), index)];
  return text;
}

inline std::shared_ptr<const Tokenizer> trained_on(std::string_view text, int64_t vocab_size) {
  BpeTrainer trainer;
  trainer.add(text);
  return trainer.train(vocab_size);
}

inline std::vector<std::string> pieces_of(const Tokenizer& tokenizer, std::string_view text,
                                          Specials specials = Specials::kParse) {
  std::vector<std::string> pieces;
  for (const Token token : tokenizer.encode(text, specials)) pieces.emplace_back(tokenizer.piece(token));
  return pieces;
}

// Encodes as a reader does that holds at most `buffer_size` bytes.
inline std::vector<Token> encode_in_parts(const Tokenizer& tokenizer, std::string_view text, size_t buffer_size,
                                          Specials specials) {
  std::vector<Token> tokens;
  for (TextPart part = TextPart::kStart; !text.empty(); part = TextPart::kContinuation) {
    const size_t cut = text.size() <= buffer_size ? text.size() : tokenizer.last_cut(text.substr(0, buffer_size));
    for (const Token token : tokenizer.encode_part(text.substr(0, cut), specials, part)) tokens.push_back(token);
    text.remove_prefix(cut);
  }
  return tokens;
}

inline std::shared_ptr<const Tokenizer> through_a_folder(const Tokenizer& tokenizer) {
  const ScratchFolder folder;
  tokenizer.save_hugging_face(folder.path());
  return load_tokenizer(folder.path());
}

inline void expect_same_behaviour(const Tokenizer& found, const Tokenizer& expected) {
  const std::string text = awkward_text(7, 3000);
  for (const Specials specials : {Specials::kAsText, Specials::kParse}) {
    const std::vector<Token> ids = expected.encode(text, specials);
    EXPECT_EQ(found.encode(text, specials), ids);
    EXPECT_EQ(decode(found, ids), decode(expected, ids));
  }
  EXPECT_EQ(found.vocab_size(), expected.vocab_size());
  EXPECT_EQ(found.bos(), expected.bos());
  EXPECT_EQ(found.eos(), expected.eos());
  EXPECT_EQ(found.adds_bos(), expected.adds_bos());
}

// `vocabulary` is one of llama.cpp's test vocabularies, with its cases and their ids beside it.
inline void expect_llama_cpps_ids(const Tokenizer& tokenizer, const std::string& vocabulary) {
  const std::string cases = read_file(vocabulary + ".inp");
  constexpr std::string_view kEnd = "\n__ggml_vocab_test__\n";
  std::string ids;
  for (size_t start = 0, end = 0; (end = cases.find(kEnd, start)) != std::string::npos; start = end + kEnd.size()) {
    for (const Token token : tokenizer.encode(cases.substr(start, end - start), Specials::kAsText))
      ids += fmt::format(" {}", token);
    ids += '\n';
  }
  EXPECT_EQ(ids, read_file(vocabulary + ".out"));
}

}  // namespace treadle::test
