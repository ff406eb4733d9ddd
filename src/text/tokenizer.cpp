#include "text/tokenizer.h"

#include "core/error.h"
#include "text/bpe_tokenizer.h"
#include "text/text_stream.h"
#include "text/tokenizer_bin.h"
#include "text/tokenizer_json.h"

namespace treadle {
namespace {

// The files beside a tokenizer.json belong to it only if it has that very name.
std::optional<std::string> read_companion(const Path& tokenizer, std::string_view name) {
  const Path path = tokenizer.parent_path() / name;
  std::error_code ignored;
  if (tokenizer.filename() != kTokenizerFile || !std::filesystem::exists(path, ignored)) return std::nullopt;
  return read_file(path);
}

}  // namespace

std::shared_ptr<const Tokenizer> load_tokenizer(const Path& path) {
  std::error_code ignored;
  const Path file = std::filesystem::is_directory(path, ignored) ? path / kTokenizerFile : path;
  const MappedFile contents(file);
  try {
    if (file.extension() != ".json") return make_bpe_tokenizer(parse_tokenizer_bin(contents.text()));
    HuggingFaceFiles files{std::string(contents.text()), read_companion(file, kTokenizerConfigFile).value_or("{}"),
                           read_companion(file, kChatTemplateFile)};
    BpeRules rules = parse_tokenizer_json(files);
    return make_bpe_tokenizer(std::move(rules), std::move(files));
  } catch (const Error& error) {
    fail("cannot load the tokenizer {}: {}", file.string(), error.what());
  }
}

std::shared_ptr<const Tokenizer> byte_tokenizer() {
  BpeRules rules;
  for (int byte = 0; byte < 256; ++byte) rules.pieces.push_back({{static_cast<char>(byte)}, PieceKind::kText});
  add_end_of_text(rules);
  return make_bpe_tokenizer(std::move(rules));
}

bool share_tokens(const Tokenizer& a, const Tokenizer& b) {
  for (Token token = 0; token < a.vocab_size() && token < b.vocab_size(); ++token) {
    if (!a.is_special(token) && a.piece(token) != b.piece(token)) return false;
  }
  return true;
}

std::string decode(const Tokenizer& tokenizer, std::span<const Token> tokens) {
  TextStream stream(tokenizer);
  std::string text;
  for (const Token token : tokens) text += stream.push(token);
  return text + stream.finish();
}

}  // namespace treadle
