#include "text/tiktoken_model.h"

#include <array>

#include "text/gguf_splits.h"
#include "text/numbered_lines.h"
#include "text/tokenizer_config.h"

namespace treadle {
namespace {

constexpr Token kKimiSpecialTokens = 256;  // They follow the file's tokens, and the configuration names some.

// -1 for what is not a digit.
constexpr auto kBase64Values = [] {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::array<int, 256> values{};
  values.fill(-1);
  for (int value = 0; value < 64; ++value) values[static_cast<uint8_t>(kDigits[value])] = value;
  return values;
}();

NumberedPiece read_tiktoken_line(std::string_view line) {
  const size_t space = line.find(' ');
  require(space != std::string_view::npos, "expected a token in base64 and its rank");
  std::string_view digits = line.substr(0, space);
  while (digits.ends_with('=')) digits.remove_suffix(1);
  NumberedPiece piece{read_count(line.substr(space + 1))};
  uint32_t bits = 0;
  int bit_count = 0;
  for (const char digit : digits) {
    const int value = kBase64Values[static_cast<uint8_t>(digit)];
    require(value >= 0, "the token is not in base64");
    bits = bits << 6 | value;
    bit_count += 6;
    if (bit_count < 8) continue;
    bit_count -= 8;
    piece.bytes += static_cast<char>(bits >> bit_count);
  }
  return piece;
}

}  // namespace

TokenizerRules parse_tiktoken_model(std::string_view text, const SortedJson& config) {
  // The split pattern is in the class's code, not in a file.
  const std::string name = config.value("tokenizer_class", "TikTokenTokenizer");
  require(name == "TikTokenTokenizer", "the tokenizer_class {} is not supported, only Kimi's TikTokenTokenizer", name);
  TokenizerRules rules{.pieces = read_numbered_lines(text, read_tiktoken_line)};
  set_named_splits(rules, "kimi-k2");
  require_every_byte(rules, "tiktoken");

  const auto first_special = static_cast<Token>(rules.pieces.size());
  rules.pieces.resize(first_special + kKimiSpecialTokens);
  for (Token id = 0; id < std::ssize(rules.pieces); ++id) rules.scores.push_back(static_cast<float>(-id));
  add_configured_tokens(rules, config);
  for (Token id = first_special; id < first_special + kKimiSpecialTokens; ++id) {
    if (rules.pieces[id].bytes.empty()) define_added_token(rules, {id, fmt::format("<|reserved_token_{}|>", id)});
  }
  set_configured_marks(rules, config);
  return rules;
}

}  // namespace treadle
