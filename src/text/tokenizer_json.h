// Hugging Face's tokenizer files.
#pragma once

#include <optional>
#include <string>

#include "core/input_file.h"
#include "text/bpe_rules.h"

namespace treadle {

inline constexpr std::string_view kTokenizerFile = "tokenizer.json";
inline constexpr std::string_view kTokenizerConfigFile = "tokenizer_config.json";
inline constexpr std::string_view kChatTemplateFile = "chat_template.jinja";

// The files' texts, kept so that saving loses nothing, not even what tokenizing does not use.
struct HuggingFaceFiles {
  std::string tokenizer;
  std::string config = "{}";
  std::optional<std::string> chat_template;
};

// Throws an Error that leaves naming the file to the caller.
BpeRules parse_tokenizer_json(const HuggingFaceFiles& files);

// For the rules that this library makes: of bytes, of BpeTrainer and of a tokenizer.bin.
HuggingFaceFiles to_hugging_face(const BpeRules& rules);

void write_hugging_face(const Path& folder, const HuggingFaceFiles& files, const BpeRules& rules);

}  // namespace treadle
