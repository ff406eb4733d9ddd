// Text to tokens and back.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/input_file.h"
#include "core/marked_text.h"
#include "core/token.h"

namespace treadle {

struct TokenizerRules;

// Whether the spelling of a special token inside a text, such as "<|endoftext|>", becomes that token.
enum class Specials : uint8_t { kAsText, kParse };

// Whether a text stands alone, or is the rest of one that was cut at Tokenizer::last_cut().
enum class TextPart : uint8_t { kStart, kContinuation };

// Immutable, and safe to use from several threads.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  virtual int64_t vocab_size() const = 0;
  virtual std::optional<Token> bos() const = 0;
  virtual std::optional<Token> eos() const = 0;
  // Whether a prompt starts with bos(), as the tokenizer's files ask.
  virtual bool adds_bos() const = 0;
  virtual bool is_special(Token token) const = 0;

  // Adds no BOS or EOS. Throws unless `text` is UTF-8.
  std::vector<Token> encode(std::string_view text, Specials specials) const {
    return encode_part(text, specials, TextPart::kStart);
  }
  // As encode(), but a continuation gets no leading space.
  virtual std::vector<Token> encode_part(std::string_view text, Specials specials, TextPart part) const = 0;
  // As encode_part() with Specials::kParse, except that a spelling with a marked byte in it stays text.
  virtual std::vector<Token> encode_marked(const MarkedText& text, TextPart part) const = 0;
  // For a text too long to hold: `buffer` is what has been read and not yet encoded, and may end inside a character.
  // Returns a length such that encoding up to there, and the rest as a continuation, gives the ids of the whole text
  // whatever follows. A buffer without such a place, one huge word, is cut after its last whole character, and the
  // tokens next to that cut may then differ. The result is 0 only if the buffer holds no whole character.
  virtual size_t last_cut(std::string_view buffer) const = 0;
  // The bytes of one token, which may be part of a character. Empty for an id outside the vocabulary.
  virtual std::string_view piece(Token token) const = 0;
  // Whether encode() puts a space before the text, which decoding a whole text takes off again.
  virtual bool adds_leading_space() const = 0;

  // The same in all else. `source` is in Jinja.
  virtual std::shared_ptr<const Tokenizer> with_chat_template(std::string source) const = 0;

  // For the writers of other formats.
  virtual const TokenizerRules& rules() const = 0;
  // Writes tokenizer_config.json and the vocabulary, as tokenizer.json wherever that can hold it.
  virtual void save_hugging_face(const Path& folder) const = 0;
  // Writes llama2.c's tokenizer.bin, or throws where that format cannot hold this tokenizer.
  virtual void save_llama2c(const Path& file) const = 0;
};

// `path` is a tokenizer.json, a SentencePiece .model, Kimi's tiktoken.model, an RWKV World .txt, a folder that holds
// one of them, or a llama2.c tokenizer.bin.
std::shared_ptr<const Tokenizer> load_tokenizer(const Path& path);

// Ids 0 to 255 are the bytes, and 256 is "<|endoftext|>", which is both BOS and EOS.
std::shared_ptr<const Tokenizer> byte_tokenizer();

// Whether each id that both have, other than the special ones, stands for the same text.
bool share_tokens(const Tokenizer& a, const Tokenizer& b);

// The text of a whole sequence, without its special tokens.
std::string decode(const Tokenizer& tokenizer, std::span<const Token> tokens);

}  // namespace treadle
