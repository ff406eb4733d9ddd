#include "text/rule_tokenizer.h"

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/json.h"
#include "core/output_file.h"
#include "text/added_tokens.h"
#include "text/normal_form.h"
#include "text/safe_cut.h"
#include "text/spelling.h"
#include "text/splitter.h"
#include "text/tokenizer_bin.h"
#include "text/utf8.h"
#include "text/word_encoder.h"

namespace treadle {
namespace {

// Llama 2 has no split rule, but none of its pieces reaches from a word into the spaces after it. Splitting there
// changes nothing, and lets the cache of words work.
std::vector<SplitRule> effective_splits(const TokenizerRules& rules) {
  if (rules.alphabet == Alphabet::kBytes || !rules.splits.empty() || rules.prefers_whole_words) return rules.splits;
  const bool stays_inside_words = std::ranges::none_of(rules.pieces, [](const Piece& piece) {
    return piece.kind == PieceKind::kText &&
           piece.bytes.find(' ', piece.bytes.find_first_not_of(' ')) != std::string::npos;
  });
  if (!stays_inside_words) return {};
  return {{" +[^ ]*"}};
}

class RuleTokenizer final : public Tokenizer {
 public:
  RuleTokenizer(TokenizerRules rules, TokenizerFiles source)
      : rules_(std::move(rules)),
        source_(std::move(source)),
        splitter_(effective_splits(rules_)),
        words_(rules_),
        special_(rules_.pieces.size()) {
    for (const AddedToken& token : rules_.added_tokens) {
      special_[token.id] = token.special || token.id == rules_.bos || token.id == rules_.eos;
      if (token.normalized) {
        normalized_tokens_.add(normalize(token.content, rules_.prepends_space && !token.bare), token,
                               special_[token.id]);
      } else {
        raw_tokens_.add(token.content, token, special_[token.id]);
      }
    }
    for (const std::optional<Token> mark : {rules_.bos, rules_.eos}) {
      if (mark) special_[*mark] = true;
    }
    for (const Piece& piece : rules_.pieces) longest_piece_ = std::max(longest_piece_, piece.bytes.size());
  }

  int64_t vocab_size() const override { return std::ssize(rules_.pieces); }
  std::optional<Token> bos() const override { return rules_.bos; }
  std::optional<Token> eos() const override { return rules_.eos; }
  bool adds_bos() const override { return rules_.adds_bos; }
  bool is_special(Token token) const override { return has(token) && special_[token]; }
  std::string_view piece(Token token) const override {
    return has(token) ? rules_.pieces[token].bytes : std::string_view();
  }
  bool adds_leading_space() const override { return rules_.adds_leading_space(); }

  std::vector<Token> encode_part(std::string_view text, Specials specials, TextPart part) const override {
    return encode_with_marks(text, {}, specials, part);
  }

  std::vector<Token> encode_marked(const MarkedText& text, TextPart part) const override {
    return encode_with_marks(text.bytes(), text.marks(), Specials::kParse, part);
  }

  size_t last_cut(std::string_view buffer) const override {
    // Normalisation can shrink a character of four bytes to one.
    return last_safe_cut(*this, buffer, 4 * longest_piece_);
  }

  std::shared_ptr<const Tokenizer> with_chat_template(std::string source) const override {
    TokenizerRules rules = rules_;
    TokenizerFiles files = source_;
    Json config = parse_json(files.config, kTokenizerConfigFile);
    config.erase("chat_template");
    files.config = json_text(config);
    rules.chat_template = files.chat_template = std::move(source);
    rules.tool_template.reset();
    return make_tokenizer(std::move(rules), std::move(files));
  }

  const TokenizerRules& rules() const override { return rules_; }

  void save_hugging_face(const Path& folder) const override { write_tokenizer_files(folder, rules_, source_); }

  void save_llama2c(const Path& file) const override {
    std::string bytes;
    try {
      bytes = to_tokenizer_bin(rules_);
    } catch (const Error& error) {
      fail("cannot save the tokenizer as {}: {}", file.filename().string(), error.what());
    }
    write_file(file, bytes);
  }

 private:
  bool has(Token token) const { return token >= 0 && token < vocab_size(); }

  std::vector<Token> encode_with_marks(std::string_view text, std::string_view marks, Specials specials,
                                       TextPart part) const {
    require_utf8(text, "the text");
    std::vector<Token> tokens;
    WordEncoder::Memory memory = borrow_memory();
    const Splitter::Visitor append_word = [&](std::string_view word) { words_.append(word, memory, tokens); };
    const bool continues = part == TextPart::kContinuation;
    const bool moves_marks = !marks.empty() && normalized_tokens_.has_guarded();

    raw_tokens_.split(text, marks, specials, tokens, [&](std::string_view raw, bool raw_is_first) {
      const std::string normalized = normalize(raw, rules_.prepends_space && !(raw_is_first && continues));
      const std::string moved =
          moves_marks ? normalized_marks(raw, marks.substr(raw.data() - text.data(), raw.size()), normalized.size())
                      : "";
      normalized_tokens_.split(normalized, moved, specials, tokens, [&](std::string_view stretch, bool is_first) {
        const bool wants_space = raw_is_first && is_first ? rules_.space_prefix != SpacePrefix::kNone && !continues
                                                          : rules_.space_prefix == SpacePrefix::kEvery;
        splitter_.for_each_word(with_plain_spaces(stretch, wants_space), append_word);
      });
    });
    return_memory(std::move(memory));
    return tokens;
  }

  // The marks for what normalize() makes of `text`, which has `size` bytes.
  std::string normalized_marks(std::string_view text, std::string_view marks, size_t size) const {
    const auto run_end = [&](size_t at) { return std::min(marks.find_first_not_of(marks[at], at), text.size()); };
    MarkedText moved;
    for (size_t start = 0, end = 0; start < text.size(); start = end) {
      // Nothing combines with an ASCII character from its left, so the text can be normalised in parts that start so.
      const auto starts_part = [&](size_t at) {
        return at == text.size() || static_cast<unsigned char>(text[at]) < 0x80;
      };
      end = run_end(start);
      while (end > start && !starts_part(end)) --end;
      if (end == start) {
        for (++end; !starts_part(end);) ++end;
      }
      MarkedText part;
      for (size_t at = start; at < end; at = run_end(at)) {
        part.append(normalize(text.substr(at, std::min(run_end(at), end) - at), false), marks[at] != 0);
      }
      const std::string whole = normalize(text.substr(start, end - start), false);
      moved.append(part.bytes() == whole ? part : MarkedText(whole, true));
    }
    return std::string(size - moved.size(), '\0').append(moved.marks());  // A space in front has no mark.
  }

  std::string normalize(std::string_view text, bool prepends_space) const {
    std::string result = to_normal_form(text, rules_.normal_form);
    if (rules_.signs_spaces) result = replace_all(result, " ", kSpaceSign);
    if (prepends_space) result.insert(0, kSpaceSign);
    return result;
  }

  // SentencePiece cannot tell its sign for a space from a space. From here on both are a space, as in the pieces.
  std::string with_plain_spaces(std::string_view text, bool wants_first_space) const {
    std::string result = rules_.alphabet == Alphabet::kBytes ? std::string(text) : replace_all(text, kSpaceSign, " ");
    if (wants_first_space && result[0] != ' ') result.insert(0, 1, ' ');
    return result;
  }

  WordEncoder::Memory borrow_memory() const {
    const std::scoped_lock lock(mutex_);
    if (idle_memories_.empty()) return {};
    WordEncoder::Memory memory = std::move(idle_memories_.back());
    idle_memories_.pop_back();
    return memory;
  }

  void return_memory(WordEncoder::Memory memory) const {
    const std::scoped_lock lock(mutex_);
    idle_memories_.push_back(std::move(memory));
  }

  TokenizerRules rules_;
  TokenizerFiles source_;
  AddedTokenFinder raw_tokens_;
  AddedTokenFinder normalized_tokens_;
  Splitter splitter_;
  WordEncoder words_;
  std::vector<bool> special_;
  size_t longest_piece_ = 1;

  // One for each thread that has encoded at the same time, kept so that short texts find a warm cache.
  mutable std::vector<WordEncoder::Memory> idle_memories_;
  mutable std::mutex mutex_;
};

}  // namespace

std::shared_ptr<const Tokenizer> make_tokenizer(TokenizerRules rules, TokenizerFiles source) {
  check_limits(rules);
  return std::make_shared<const RuleTokenizer>(std::move(rules), std::move(source));
}

}  // namespace treadle
