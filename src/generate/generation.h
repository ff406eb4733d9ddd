// Continuing a prompt.
#pragma once

#include <limits>

#include "generate/sampler.h"
#include "generate/session.h"
#include "text/tokenizer.h"

namespace treadle {

struct GenerationOptions {
  int64_t max_tokens = std::numeric_limits<int32_t>::max();
  SamplingOptions sampling;
  std::vector<std::string> stops;
  std::vector<Token> end_tokens;  // Besides the tokenizer's EOS, and its BOS, which would start another document.
};

enum class Ending : uint8_t { kMaxTokens, kEndToken, kStopString, kContextFull };

struct Generation {
  std::string text;           // Without the prompt or a stop string.
  std::vector<Token> tokens;  // Without the end token.
  Ending ending = Ending::kMaxTokens;
};

// With a BOS first where the tokenizer asks for one, or where there would be no token at all.
std::vector<Token> encode_prompt(const Tokenizer& tokenizer, std::string_view text);

// Starts slot 0 of the session afresh. `on_text` gets each piece of the text as soon as it is certain.
Generation generate(Session& session, const Tokenizer& tokenizer, std::span<const Token> prompt,
                    const GenerationOptions& options, const std::function<void(std::string_view)>& on_text = {});

}  // namespace treadle
