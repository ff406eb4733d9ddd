// Everything that decides how a BPE tokenizer behaves, apart from the file it came from.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/token.h"

namespace treadle {

// What a word is cut into before the first merge.
enum class Alphabet : uint8_t {
  kBytes,       // as in GPT-2
  kCharacters,  // as in SentencePiece: a character outside the vocabulary falls back to its bytes
};

enum class PieceKind : uint8_t {
  kText,          // a letter of the alphabet, or a product of merges
  kFallbackByte,  // "<0x0A>" and its kin
  kReserved,      // an added token, or an id that nothing has
};

struct Piece {
  std::string bytes;
  PieceKind kind = PieceKind::kReserved;
};

// Of all adjacent pairs in a word, the leftmost of the lowest rank is merged first.
struct Merge {
  Token left;
  Token right;
  Token result;
  int32_t rank;
};

// A spelling that becomes one token before the text is split into words.
struct AddedToken {
  Token id;
  std::string content;
  bool special = true;
  bool normalized = false;   // sought after normalisation, not before
  bool strips_left = false;  // takes the white space on that side with it
  bool strips_right = false;
};

// Cuts a text at the edges of a regular expression's matches.
struct SplitRule {
  std::string pattern;
  bool keeps_matches = true;
  bool keeps_gaps = true;
};

enum class NormalForm : uint8_t { kNone, kNfc, kNfd, kNfkc, kNfkd };

// Which of the stretches between added tokens get a space in front, unless they start with one.
enum class SpacePrefix : uint8_t { kNone, kFirst, kEvery };

// The fields after the vocabulary are in the order in which encoding applies them.
struct BpeRules {
  Alphabet alphabet = Alphabet::kBytes;
  std::vector<Piece> pieces;  // by id
  std::optional<Token> bos;
  std::optional<Token> eos;
  bool adds_bos = false;

  std::vector<AddedToken> added_tokens;
  NormalForm normal_form = NormalForm::kNone;
  bool signs_spaces = false;    // each becomes kSpaceSign
  bool prepends_space = false;  // to every stretch between added tokens, whatever it starts with
  SpacePrefix space_prefix = SpacePrefix::kNone;
  std::vector<SplitRule> splits;     // each cuts the results of the one before
  bool prefers_whole_words = false;  // a word that is a piece skips the merges
  std::vector<Merge> merges;         // by rank
};

// SentencePiece's sign for a space.
inline constexpr std::string_view kSpaceSign = "\u2581";
inline constexpr std::string_view kEndOfText = "<|endoftext|>";
inline constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// GPT-2's convention: "<|endoftext|>" gets the next id and is both BOS and EOS, and prompts do not start with it.
inline void add_end_of_text(BpeRules& rules) {
  const auto id = static_cast<Token>(rules.pieces.size());
  rules.pieces.push_back({std::string(kEndOfText)});
  rules.added_tokens.push_back({id, std::string(kEndOfText)});
  rules.bos = rules.eos = id;
}

}  // namespace treadle
