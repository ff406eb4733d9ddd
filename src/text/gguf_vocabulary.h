// The tokenizer in a GGUF file. `metadata` holds the file's keys that start with "tokenizer.", without that prefix.
#pragma once

#include <memory>

#include "core/json.h"
#include "text/tokenizer.h"

namespace treadle {

// Reads the models gpt2, llama and rwkv. Throws an Error that leaves naming the file to the caller.
std::shared_ptr<const Tokenizer> tokenizer_from_gguf(const Json& metadata);

// Padded with unused tokens to `vocab_size`. Throws, with the reason, where llama.cpp cannot follow the tokenizer's
// rules. In a file the ids are uint32, "ggml.token_type" is int32 and "ggml.scores" is float32.
Json gguf_metadata(const Tokenizer& tokenizer, int64_t vocab_size);

}  // namespace treadle
