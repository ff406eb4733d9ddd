// Everything that decides how a tokenizer behaves, apart from the file it came from.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/token.h"

namespace treadle {

inline constexpr Token kNoToken = -1;
// In bytes, of an added token and wherever merges are not listed. A search takes up to this many steps a byte.
inline constexpr size_t kLongestPiece = 1024;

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

  bool operator==(const Piece&) const = default;
};

// Of all adjacent pairs in a word, the leftmost of the lowest rank is merged first.
struct Merge {
  Token left;
  Token right;
  Token result;
  uint32_t rank;
};

// A spelling that becomes one token before the text is split into words.
struct AddedToken {
  Token id;
  std::string content;
  bool special = true;
  bool normalized = false;   // sought after normalisation, not before
  bool strips_left = false;  // takes the white space on that side with it
  bool strips_right = false;
  bool bare = false;  // sought without the space that normalisation puts before a text, as in SentencePiece
};

// Cuts a text at the edges of a regular expression's matches.
struct SplitRule {
  std::string pattern;
  bool keeps_matches = true;
  bool keeps_gaps = true;

  bool operator==(const SplitRule&) const = default;
};

enum class NormalForm : uint8_t { kNone, kNfc, kNfd, kNfkc, kNfkd };
inline constexpr std::array<std::string_view, 5> kNormalFormNames{"", "NFC", "NFD", "NFKC", "NFKD"};

// Which of the stretches between added tokens get a space in front, unless they start with one.
enum class SpacePrefix : uint8_t { kNone, kFirst, kEvery };

// The fields after the vocabulary are in the order in which encoding applies them.
struct TokenizerRules {
  Alphabet alphabet = Alphabet::kBytes;
  std::vector<Piece> pieces;  // by id
  std::optional<Token> bos;
  std::optional<Token> eos;
  bool adds_bos = false;
  std::optional<std::string> chat_template;  // in Jinja
  std::optional<std::string> tool_template;  // replaces it for a conversation with tools

  std::vector<AddedToken> added_tokens;
  NormalForm normal_form = NormalForm::kNone;
  bool signs_spaces = false;    // each becomes kSpaceSign
  bool prepends_space = false;  // to every stretch between added tokens, whatever it starts with
  SpacePrefix space_prefix = SpacePrefix::kNone;
  std::vector<SplitRule> splits;     // each cuts the results of the one before
  bool prefers_whole_words = false;  // a word that is a piece skips the merges
  // A word becomes tokens in one of three ways.
  std::vector<Merge> merges;  // by rank
  std::vector<float> scores;  // by id: any two pieces that make a third merge, the third of the highest score first
  bool takes_longest_pieces = false;  // from the left and without merging, as in RWKV World

  bool adds_leading_space() const { return prepends_space || space_prefix != SpacePrefix::kNone; }
};

// SentencePiece's sign for a space.
inline constexpr std::string_view kSpaceSign = "\u2581";
inline constexpr std::string_view kEndOfText = "<|endoftext|>";
inline constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// GPT-2's convention: "<|endoftext|>" gets the next id and is both BOS and EOS, and prompts do not start with it.
void add_end_of_text(TokenizerRules& rules);

// Also gives the token a piece, if its id has none.
void define_added_token(TokenizerRules& rules, AddedToken token);

// Throws unless every byte has a token. `need` names what requires that.
void require_every_byte(const TokenizerRules& rules, std::string_view need);

// Throws for what encoding could not do in bounded time, or not at all.
void check_limits(const TokenizerRules& rules);

}  // namespace treadle
