#include "text/tokenizer.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "text/rule_tokenizer.h"
#include "text/sentencepiece_model.h"
#include "text/text_stream.h"
#include "text/tiktoken_model.h"
#include "text/tokenizer_bin.h"
#include "text/tokenizer_config.h"
#include "text/tokenizer_json.h"
#include "text/world_vocabulary.h"

namespace treadle {
namespace {

struct TokenizerFormat {
  std::string_view name;  // in a folder
  TokenizerRules (*parse)(std::string_view contents, const SortedJson& config);
};

// In the order in which a folder is searched.
constexpr auto kTokenizerFormats = std::to_array<TokenizerFormat>({{kTokenizerFile, parse_tokenizer_json},
                                                                   {kSentencePieceFile, parse_sentencepiece_model},
                                                                   {kTiktokenFile, parse_tiktoken_model},
                                                                   {kWorldFile, parse_world_vocabulary}});

Path find_tokenizer_file(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return path;
  for (const TokenizerFormat& format : kTokenizerFormats) {
    if (std::filesystem::exists(path / format.name, ignored)) return path / format.name;
  }
  fail("there is no {}, and no {}, {} or {} in that folder", (path / kTokenizerFile).string(), kSentencePieceFile,
       kTiktokenFile, kWorldFile);
}

// By the file's name, or else by its extension. Null for any other file.
const TokenizerFormat* tokenizer_format_of(const Path& file) {
  const auto* format = std::ranges::find(kTokenizerFormats, file.filename().string(), &TokenizerFormat::name);
  if (format != kTokenizerFormats.end()) return format;
  format =
      std::ranges::find(kTokenizerFormats, file.extension(), [](auto& other) { return Path(other.name).extension(); });
  return format == kTokenizerFormats.end() ? nullptr : format;
}

std::optional<std::string> read_companion(const Path& file, std::string_view name) {
  const Path path = file.parent_path() / name;
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return std::nullopt;
  return read_file(path);
}

std::shared_ptr<const Tokenizer> load_in_format(const TokenizerFormat& format, const Path& file,
                                                std::string_view contents) {
  TokenizerFiles files{format.name, std::string(contents)};
  // The files beside a vocabulary belong to it only if it has the usual name.
  if (file.filename() == format.name) {
    files.config = read_companion(file, kTokenizerConfigFile).value_or("{}");
    files.chat_template = read_companion(file, kChatTemplateFile);
  }
  const SortedJson config = parse_object(files.config, kTokenizerConfigFile);
  TokenizerRules rules = format.parse(contents, config);
  rules.chat_template = files.chat_template ? files.chat_template : configured_chat_template(config, "default");
  if (file.filename() == format.name) rules.tool_template = read_companion(file, kToolTemplateFile);
  if (!rules.tool_template && !files.chat_template) rules.tool_template = configured_chat_template(config, "tool_use");
  if (!rules.chat_template && file.filename() == format.name) {
    const std::string legacy = read_companion(file, kJsonTemplateFile).value_or("{}");
    rules.chat_template = configured_chat_template(parse_object(legacy, kJsonTemplateFile), "default");
  }
  return make_tokenizer(std::move(rules), std::move(files));
}

}  // namespace

std::shared_ptr<const Tokenizer> load_tokenizer(const Path& path) {
  const Path file = find_tokenizer_file(path);
  const MappedFile contents(file);
  try {
    require(!contents.text().starts_with("GGUF"), "a GGUF file's tokenizer is read with its model; give it with -m");
    const TokenizerFormat* format = tokenizer_format_of(file);
    if (format == nullptr) return make_tokenizer(parse_tokenizer_bin(contents.text()));
    return reading_json([&] { return load_in_format(*format, file, contents.text()); });
  } catch (const Error& error) {
    fail("cannot load the tokenizer {}: {}", file.string(), error.what());
  }
}

std::shared_ptr<const Tokenizer> byte_tokenizer() {
  TokenizerRules rules;
  for (int byte = 0; byte < 256; ++byte) rules.pieces.push_back({{static_cast<char>(byte)}, PieceKind::kText});
  add_end_of_text(rules);
  return make_tokenizer(std::move(rules));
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
