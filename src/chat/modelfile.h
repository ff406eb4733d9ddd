// What `ollama create` reads.
#pragma once

#include <span>

#include "chat/chat_format.h"

namespace treadle {

// `model` is a GGUF file, and so is `adapter` unless it is empty. Ollama's templates are in Go's language, so this one
// is put together from what `format` writes around a system message, a question and an answer. It has no tools.
std::string modelfile(const Path& model, const Path& adapter, const ChatFormat& format, const Tokenizer& tokenizer,
                      std::span<const Token> end_tokens);

}  // namespace treadle
