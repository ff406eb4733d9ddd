#include "text/world_vocabulary.h"

#include "text/numbered_lines.h"
#include "text/spelling.h"
#include "text/tokenizer_config.h"

namespace treadle {
namespace {

constexpr std::string_view kWorldEndOfText = "<|rwkv_tokenizer_end_of_text|>";  // fla's name; the original has none

NumberedPiece read_world_line(std::string_view line) {
  const size_t first_space = line.find(' ');
  const size_t last_space = line.rfind(' ');
  require(first_space < last_space, "expected an id, a token in quotes and its size");
  std::string_view literal = line.substr(first_space + 1, last_space - first_space - 1);
  const bool is_bytes = literal.starts_with('b');
  if (is_bytes) literal.remove_prefix(1);
  require(literal.size() >= 2 && (literal[0] == '\'' || literal[0] == '"') && literal.back() == literal[0],
          "the token is not in quotes");
  std::string bytes =
      unescape_python(literal.substr(1, literal.size() - 2), is_bytes ? PythonLiteral::kBytes : PythonLiteral::kText);
  const size_t size = read_count(line.substr(last_space + 1));
  require(bytes.size() == size, "the token has {} bytes, not {}", bytes.size(), size);
  return {read_count(line.substr(0, first_space)), std::move(bytes)};
}

}  // namespace

TokenizerRules parse_world_vocabulary(std::string_view text, const SortedJson& config) {
  TokenizerRules rules{.pieces = read_numbered_lines(text, read_world_line), .takes_longest_pieces = true};
  add_configured_tokens(rules, config);
  // Some of fla's folders give the blank line a second id, which the models never saw.
  std::erase_if(rules.added_tokens, [&](const AddedToken& token) {
    if (token.content == "\n\n" && rules.pieces[token.id].kind == PieceKind::kReserved) rules.pieces[token.id] = {};
    return token.content == "\n\n";
  });
  finish_world_rules(rules);
  rules.adds_bos = flag(config, "add_bos_token");
  return rules;
}

void finish_world_rules(TokenizerRules& rules) {
  require_every_byte(rules, "RWKV World");
  require(rules.pieces[0].kind == PieceKind::kReserved, "token 0 is text, but in RWKV World it ends a document");
  if (rules.pieces[0].bytes.empty()) define_added_token(rules, {0, std::string(kWorldEndOfText)});
  rules.bos = rules.eos = 0;
}

std::string to_world_vocabulary(const TokenizerRules& rules) {
  std::string text;
  for (size_t id = 0; id < rules.pieces.size(); ++id) {
    const auto& [bytes, kind] = rules.pieces[id];
    if (kind == PieceKind::kText) text += fmt::format("{} b'{}' {}\n", id, escape_python(bytes), bytes.size());
  }
  return text;
}

}  // namespace treadle
