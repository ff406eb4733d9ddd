#include "generate/generation.h"

#include <algorithm>

#include "text/text_stream.h"

namespace treadle {

std::vector<Token> encode_prompt(const Tokenizer& tokenizer, std::string_view text) {
  std::vector<Token> tokens = tokenizer.encode(text, Specials::kParse);
  const std::optional<Token> opener = tokenizer.bos() ? tokenizer.bos() : tokenizer.eos();
  if (opener && (tokens.empty() || (tokenizer.adds_bos() && tokens.front() != opener))) {
    tokens.insert(tokens.begin(), *opener);
  }
  return tokens;
}

Generation generate(Session& session, const Tokenizer& tokenizer, std::span<const Token> prompt,
                    const GenerationOptions& options, const std::function<void(std::string_view)>& on_text) {
  require(!prompt.empty(), "the prompt is empty, and the tokenizer has no BOS or EOS to start from; give some text");
  const bool has_text = !std::ranges::all_of(prompt, [&](Token token) { return tokenizer.is_special(token); });
  TextStream stream(tokenizer, options.stops, has_text ? TextPart::kContinuation : TextPart::kStart);
  Sampler sampler(options.sampling);
  Generation result;
  const auto emit = [&](const std::string& text) {
    result.text += text;
    if (on_text && !text.empty()) on_text(text);
  };
  const auto run_to_ending = [&] {
    for (std::span<const Token> fresh = prompt; std::ssize(result.tokens) < options.max_tokens;) {
      if (session.room(0) == 0) return Ending::kContextFull;
      const Matrix<const float> logits = session.run(Feed{fresh});
      // A model's vocabulary may be padded with ids that have no text.
      const Token token = sampler.sample(std::span(logits.data, std::min(logits.columns, tokenizer.vocab_size())));
      if (token == tokenizer.eos() || token == tokenizer.bos() || std::ranges::count(options.end_tokens, token) > 0) {
        return Ending::kEndToken;
      }
      fresh = {&result.tokens.emplace_back(token), 1};
      emit(stream.push(token));
      if (stream.stopped()) return Ending::kStopString;
    }
    return Ending::kMaxTokens;
  };
  session.clear(0);
  result.ending = run_to_ending();
  emit(stream.finish());
  return result;
}

}  // namespace treadle
