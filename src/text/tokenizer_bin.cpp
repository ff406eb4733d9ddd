#include "text/tokenizer_bin.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "text/merge_order.h"
#include "text/spelling.h"
#include "text/text_index.h"
#include "text/utf8.h"

namespace treadle {
namespace {

// llama2.c fixes the first ids: three special tokens, then the 256 bytes.
constexpr std::array<std::string_view, 3> kSpecialNames{"<unk>", "<s>", "</s>"};
constexpr Token kBos = 1;
constexpr Token kEos = 2;
constexpr Token kFirstByte = 3;
constexpr Token kFirstText = kFirstByte + 256;

template <class Number>
Number take(std::string_view& bytes, Token id) {
  Number number{};
  require(bytes.size() >= sizeof(number), "it is cut short in token {}", id);
  bytes.copy(reinterpret_cast<char*>(&number), sizeof(number));
  bytes.remove_prefix(sizeof(number));
  return number;
}

template <class Number>
void put(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

void check_fixed_ids(std::span<const Piece> pieces) {
  require(std::ssize(pieces) > kFirstText, "it has {} tokens, and llama2.c needs more than {}", pieces.size(),
          kFirstText);
  for (Token id = kFirstByte; id < kFirstText; ++id) {
    require(pieces[id].kind == PieceKind::kFallbackByte && pieces[id].bytes[0] == static_cast<char>(id - kFirstByte),
            "token {} is not <0x{:02X}>, as llama2.c needs", id, id - kFirstByte);
  }
  require(index_text_pieces(pieces).find(" ") != kNoToken, "it has no token for a space, which llama2.c needs");
}

void check_llama2c_would_agree(const TokenizerRules& rules) {
  require(rules.alphabet == Alphabet::kCharacters,
          "llama2.c cannot use a byte-level tokenizer, only one like Llama 2's; to run a model there, train it with a "
          "tokenizer.bin as its tokenizer");
  require(rules.bos == kBos && rules.eos == kEos, "llama2.c needs BOS to be token {} and EOS token {}", kBos, kEos);
  require(rules.adds_leading_space(), "llama2.c puts a space before the text, and this tokenizer does not");
  require(rules.normal_form == NormalForm::kNone && rules.splits.empty() && !rules.prefers_whole_words,
          "llama2.c has no Unicode normalizer, no splitting into words and no ignore_merges");
  for (const AddedToken& token : rules.added_tokens) {
    require(token.special, "llama2.c has no added tokens, such as \"{}\"", token.content);
  }
  check_fixed_ids(rules.pieces);
}

}  // namespace

TokenizerRules parse_tokenizer_bin(std::string_view bytes) {
  TokenizerRules rules{.alphabet = Alphabet::kCharacters,
                       .bos = kBos,
                       .eos = kEos,
                       .adds_bos = true,
                       .signs_spaces = true,
                       .prepends_space = true};
  const auto longest = take<int32_t>(bytes, 0);
  require(longest > 0 && static_cast<size_t>(longest) <= kLongestPiece,
          "it is not a llama2.c tokenizer.bin, and its name does not end in .json, .model or .txt");

  for (Token id = 0; !bytes.empty(); ++id) {
    rules.scores.push_back(take<float>(bytes, id));
    const auto size = take<int32_t>(bytes, id);
    require(size > 0 && size <= longest, "token {} has {} bytes, expected 1 to {}", id, size, longest);
    require(size <= std::ssize(bytes), "it is cut short in token {}", id);
    const std::string_view text = bytes.substr(0, size);
    bytes.remove_prefix(size);
    require(valid_utf8_prefix(text) == text.size(), "token {} is corrupt", id);
    if (id < kFirstByte) {
      define_added_token(rules, {id, std::string(kSpecialNames[id])});
    } else {
      rules.pieces.push_back(read_spelling(replace_all(text, " ", kSpaceSign), rules.alphabet));
    }
  }
  check_fixed_ids(rules.pieces);
  require(index_text_pieces(rules.pieces).size() == rules.pieces.size() - kFirstText, "two tokens have the same text");
  return rules;
}

std::string to_tokenizer_bin(const TokenizerRules& rules) {
  check_llama2c_would_agree(rules);
  const std::vector<float> scores = scores_of(rules);

  std::string records;
  size_t longest = 0;
  for (Token id = 0; id < std::ssize(rules.pieces); ++id) {
    const Piece& piece = rules.pieces[id];
    std::string text = piece.kind == PieceKind::kFallbackByte ? spell(piece, rules.alphabet) : piece.bytes;
    require(!text.empty(), "llama2.c needs a token for every id, and {} has none", id);
    if (id == kBos || id == kEos) text = '\n' + text + '\n';  // llama2.c prints these on a line of their own.
    longest = std::max(longest, text.size());
    put(records, scores[id]);
    put(records, static_cast<int32_t>(text.size()));
    records += text;
  }
  std::string file;
  put(file, static_cast<int32_t>(longest));
  return file + records;
}

}  // namespace treadle
