#include "text/tokenizer_bin.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "core/error.h"
#include "text/spelling.h"
#include "text/utf8.h"
#include "text/word_encoder.h"

namespace treadle {
namespace {

// llama2.c fixes the first ids: three special tokens, then the 256 bytes.
constexpr std::array<std::string_view, 3> kSpecialNames{"<unk>", "<s>", "</s>"};
constexpr Token kBos = 1;
constexpr Token kEos = 2;
constexpr Token kFirstByte = 3;
constexpr Token kFirstText = kFirstByte + 256;

constexpr int32_t kLongestStoredPiece = 1024;  // Finding a piece's merges takes time quadratic in its size.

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
  require(index_text_pieces(pieces).contains(" "), "it has no token for a space, which llama2.c needs");
}

// Every way to make a piece from two others. Equal scores share a rank, so that the leftmost pair wins. tokenizer.json
// cannot say that, and there the longer left piece, listed first, has the same effect: a run grows from its left end.
std::vector<Merge> merges_from_scores(std::span<const Piece> pieces, std::span<const float> scores) {
  const auto ids = index_text_pieces(pieces);
  std::vector<Merge> merges;
  for (const auto& [bytes, result] : ids) {
    for (size_t cut = 1; cut < bytes.size(); ++cut) {
      const auto left = ids.find(bytes.substr(0, cut));
      const auto right = left == ids.end() ? left : ids.find(bytes.substr(cut));
      if (right != ids.end()) merges.push_back({left->second, right->second, result});
    }
  }
  std::ranges::sort(merges, std::greater{}, [&](const Merge& merge) {
    return std::tuple(scores[merge.result], pieces[merge.left].bytes.size(), pieces[merge.right].bytes.size(),
                      -merge.result);
  });
  for (size_t index = 1; index < merges.size(); ++index) {
    const Merge& before = merges[index - 1];
    merges[index].rank = before.rank + (scores[merges[index].result] == scores[before.result] ? 0 : 1);
  }
  return merges;
}

// Counts down from 0 as SentencePiece does: first the products of merges, then the other pieces. Products whose
// merges are interleaved, as those of runs of spaces are, share a score.
std::vector<float> scores_from_merges(const BpeRules& rules) {
  constexpr int32_t kNeverMade = -1;
  std::vector<int32_t> last_rank(rules.pieces.size(), kNeverMade);
  for (const Merge& merge : rules.merges) last_rank[merge.result] = merge.rank;

  std::vector<float> scores(rules.pieces.size());
  int32_t place = -1;
  int32_t tied_until = -1;
  for (const Merge& merge : rules.merges) {
    if (merge.rank > tied_until) ++place;
    tied_until = std::max(tied_until, last_rank[merge.result]);
    scores[merge.result] = -static_cast<float>(place);
  }
  for (size_t id = kFirstText; id < scores.size(); ++id) {
    if (last_rank[id] == kNeverMade) scores[id] = -static_cast<float>(++place);
  }
  return scores;
}

void check_llama2c_would_agree(const BpeRules& rules) {
  require(rules.alphabet == Alphabet::kCharacters,
          "llama2.c cannot use a byte-level tokenizer, only one like Llama 2's; to run a model there, train it with a "
          "tokenizer.bin as its tokenizer");
  require(rules.bos == kBos && rules.eos == kEos, "llama2.c needs BOS to be token {} and EOS token {}", kBos, kEos);
  require(rules.prepends_space || rules.space_prefix != SpacePrefix::kNone,
          "llama2.c puts a space before the text, and this tokenizer does not");
  require(rules.normal_form == NormalForm::kNone && rules.splits.empty() && !rules.prefers_whole_words,
          "llama2.c has no Unicode normalizer, no splitting into words and no ignore_merges");
  for (const AddedToken& token : rules.added_tokens) {
    require(token.special, "llama2.c has no added tokens, such as \"{}\"", token.content);
  }
  check_fixed_ids(rules.pieces);
}

}  // namespace

BpeRules parse_tokenizer_bin(std::string_view bytes) {
  BpeRules rules{.alphabet = Alphabet::kCharacters,
                 .bos = kBos,
                 .eos = kEos,
                 .adds_bos = true,
                 .signs_spaces = true,
                 .prepends_space = true};
  const auto longest = take<int32_t>(bytes, 0);
  require(longest > 0 && longest <= kLongestStoredPiece,
          "it is not a llama2.c tokenizer.bin, and its name does not end in .json");

  std::vector<float> scores;
  for (Token id = 0; !bytes.empty(); ++id) {
    scores.push_back(take<float>(bytes, id));
    const auto size = take<int32_t>(bytes, id);
    require(size > 0 && size <= longest, "token {} has {} bytes, expected 1 to {}", id, size, longest);
    require(size <= std::ssize(bytes), "it is cut short in token {}", id);
    const std::string_view text = bytes.substr(0, size);
    bytes.remove_prefix(size);
    require(valid_utf8_prefix(text) == text.size() && !std::isnan(scores.back()), "token {} is corrupt", id);
    if (id < kFirstByte) {
      rules.pieces.push_back({std::string(kSpecialNames[id])});
      rules.added_tokens.push_back({id, std::string(kSpecialNames[id])});
    } else {
      rules.pieces.push_back(read_spelling(replace_all(text, " ", kSpaceSign), rules.alphabet));
    }
  }
  check_fixed_ids(rules.pieces);
  require(index_text_pieces(rules.pieces).size() == rules.pieces.size() - kFirstText, "two tokens have the same text");
  rules.merges = merges_from_scores(rules.pieces, scores);
  return rules;
}

std::string to_tokenizer_bin(const BpeRules& rules) {
  check_llama2c_would_agree(rules);
  const std::vector<float> scores = scores_from_merges(rules);
  require(merges_from_scores(rules.pieces, scores).size() == rules.merges.size(),
          "llama2.c merges any two pieces that make a third, and this tokenizer does not");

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
