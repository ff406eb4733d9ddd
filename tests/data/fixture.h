// A stand-in tokenizer and a folder of data files.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/output_file.h"
#include "core/random.h"
#include "data/text_dataset.h"
#include "support/files.h"
#include "text/utf8.h"

namespace treadle::test {

inline constexpr Token kBos = 256;
inline constexpr Token kEos = 257;

// Ids below 256 are bytes, so a test can read a batch as text.
struct LetterTokenizer final : Tokenizer {
  std::optional<Token> bos_id = kBos;
  std::optional<Token> eos_id = kEos;
  int64_t vocabulary = 258;
  bool leading_space = false;
  std::string letters;

  LetterTokenizer() {
    for (int byte = 0; byte < 256; ++byte) letters += static_cast<char>(byte);
  }

  int64_t vocab_size() const override { return vocabulary; }
  std::optional<Token> bos() const override { return bos_id; }
  std::optional<Token> eos() const override { return eos_id; }
  const TokenizerRules& rules() const override { fail("the data readers need no rules"); }
  bool adds_bos() const override { return bos_id.has_value(); }
  bool is_special(Token token) const override { return token >= kBos; }
  bool adds_leading_space() const override { return leading_space; }
  size_t last_cut(std::string_view buffer) const override { return valid_utf8_prefix(buffer); }
  void save_hugging_face(const Path& /*folder*/) const override {}
  std::shared_ptr<const Tokenizer> with_chat_template(std::string /*source*/) const override { return nullptr; }
  void save_llama2c(const Path& /*file*/) const override {}

  std::vector<Token> encode_part(std::string_view text, Specials /*specials*/, TextPart part) const override {
    require(valid_utf8_prefix(text) == text.size(), "a part is not UTF-8");
    std::vector<Token> tokens(leading_space && part == TextPart::kStart ? 1 : 0, ' ');
    for (const char byte : text) tokens.push_back(static_cast<unsigned char>(byte));
    return tokens;
  }
  std::vector<Token> encode_marked(const MarkedText& /*text*/, TextPart /*part*/) const override {
    fail("plain text has no marks");
  }
  std::string_view piece(Token token) const override {
    if (is_special(token)) return token == kBos ? "<s>" : "<|endoftext|>";
    return std::string_view(letters).substr(token, 1);
  }
};

// BOS is '^', EOS is '$' and an ignored target is '_'.
inline std::string spelled(std::span<const Token> tokens) {
  std::string text;
  for (const Token token : tokens) {
    text += token == kBos ? '^' : token == kEos ? '$' : token == kIgnoredTarget ? '_' : static_cast<char>(token);
  }
  return text;
}

using Strings = std::vector<std::string>;

// Each as "inputs>targets".
inline Strings sequences(const TokenBatch& batch) {
  Strings result;
  size_t start = 0;
  for (const int32_t length : batch.lengths) {
    result.push_back(spelled(std::span(batch.tokens).subspan(start, length)) + '>' +
                     spelled(std::span(batch.targets).subspan(start, length)));
    start += length;
  }
  return result;
}

inline TokenBatch whole(const Corpus& corpus) {
  TokenBatch batch;
  corpus.append(0, corpus.size(), DocumentEnds::kPredicted, batch);
  return batch;
}

template <class Id>
std::string id_bytes(const std::vector<Id>& ids) {
  return {reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof(Id)};
}

class DataTest : public testing::Test {
 protected:
  Path file(const Path& name, std::string_view contents) const {
    make_folder((folder / name).parent_path());
    write_file(folder / name, contents);
    return folder / name;
  }
  Corpus corpus(std::vector<Path> paths, const TokenizeOptions& options = {}) const {
    source_options.paths = std::move(paths);
    return {find_sources(source_options), tokenizer, scratch.path(), options};
  }
  // The documents, each followed by '$'.
  std::string read(const Path& path) const { return spelled(whole(corpus({path})).targets); }
  auto reading(const Path& path) const {
    return [this, path] { corpus({path}); };
  }

  ScratchFolder folder;
  ScratchFolder scratch;
  LetterTokenizer tokenizer;
  mutable SourceOptions source_options;
};

}  // namespace treadle::test
