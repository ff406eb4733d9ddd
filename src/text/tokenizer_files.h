// A tokenizer's files in a Hugging Face folder.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/input_file.h"
#include "text/tokenizer_rules.h"

namespace treadle {

inline constexpr std::string_view kTokenizerFile = "tokenizer.json";
inline constexpr std::string_view kSentencePieceFile = "tokenizer.model";
inline constexpr std::string_view kTiktokenFile = "tiktoken.model";
inline constexpr std::string_view kWorldFile = "rwkv_vocab_v20230424.txt";
inline constexpr std::string_view kTokenizerConfigFile = "tokenizer_config.json";
inline constexpr std::string_view kChatTemplateFile = "chat_template.jinja";
inline constexpr std::string_view kJsonTemplateFile = "chat_template.json";
inline constexpr std::string_view kToolTemplateFile = "additional_chat_templates/tool_use.jinja";

// The files' texts, kept so that saving loses nothing, not even what tokenizing does not use.
struct TokenizerFiles {
  std::string_view name = kTokenizerFile;  // of `tokenizer`: one of the first four above
  std::string tokenizer;
  std::string config = "{}";
  std::optional<std::string> chat_template;
};

// `source` is empty but for its name unless the rules were read from such files. A vocabulary in another format becomes
// a tokenizer.json, wherever that can hold the rules.
void write_tokenizer_files(const Path& folder, const TokenizerRules& rules, const TokenizerFiles& source);

}  // namespace treadle
