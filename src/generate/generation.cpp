#include "generate/generation.h"

#include <algorithm>
#include <utility>

#include "text/text_stream.h"
#include "text/utf8.h"

namespace treadle {

std::string Bookmark::add_prompt(const Tokenizer& tokenizer, std::span<const Token> prompt) {
  if (prompt.empty()) return {};
  unfed.insert(unfed.end(), prompt.begin(), prompt.end());
  recent.insert(recent.end(), prompt.begin(), prompt.end());
  has_text |= !std::ranges::all_of(prompt, [&](Token token) { return tokenizer.is_special(token); });
  return repair_utf8(std::exchange(held, {}));
}

std::vector<Token> encode_prompt(const Tokenizer& tokenizer, std::string_view text) {
  std::vector<Token> tokens = tokenizer.encode(text, Specials::kParse);
  const std::optional<Token> opener = tokenizer.bos() ? tokenizer.bos() : tokenizer.eos();
  if (opener && (tokens.empty() || (tokenizer.adds_bos() && tokens.front() != opener))) {
    tokens.insert(tokens.begin(), *opener);
  }
  return tokens;
}

Generation generate(Session& session, const Tokenizer& tokenizer, Bookmark& bookmark, const GenerationOptions& options,
                    const std::function<void(std::string_view)>& on_text) {
  std::span<const Token> unfed = bookmark.unfed;
  require(!unfed.empty() || !bookmark.logits.empty(),
          "the prompt is empty, and the tokenizer has no BOS or EOS to start from; give some text");
  TextStream stream(tokenizer, options.stops, bookmark.next_part());
  Penalties penalties(options.penalties, bookmark.recent);
  Sampler sampler(options.sampling, bookmark.sampled);
  const Choice choice{&sampler, &penalties, tokenizer.vocab_size()};
  std::vector<Token> chosen;  // By the last pass.
  bool has_fed = false;
  Generation result;
  const auto emit = [&](const std::string& text) {
    result.text += text;
    if (on_text && !text.empty()) on_text(text);
  };
  const auto feed = [&](bool chooses) -> std::optional<Ending> {
    while (!unfed.empty()) {
      if (options.interrupted && options.interrupted()) return Ending::kInterrupted;
      const int64_t count = std::min({std::ssize(unfed), session.options().chunk_tokens, session.room(0)});
      if (count == 0) return Ending::kContextFull;
      const Feed part{.tokens = unfed.first(count), .wanted = count == std::ssize(unfed) ? 1 : 0};
      if (chooses && part.wanted > 0) {
        chosen = session.choose(std::span(&part, 1), std::span(&choice, 1));
      } else {
        session.run(part);
      }
      has_fed = true;
      unfed = unfed.subspan(count);
    }
    return {};
  };
  const auto run_to_ending = [&] {
    while (!stream.stopped()) {
      const bool enough = std::ssize(result.tokens) == options.max_tokens;
      if (enough && !(options.pauses && result.tokens.empty())) return Ending::kMaxTokens;
      if (const std::optional<Ending> ending = feed(!enough)) return *ending;
      if (enough) return Ending::kMaxTokens;
      const Token token = has_fed ? chosen.front() : session.choose_from(bookmark.logits, choice);
      if (token == tokenizer.eos() || token == tokenizer.bos() || std::ranges::contains(options.end_tokens, token)) {
        return Ending::kEndToken;
      }
      unfed = {&result.tokens.emplace_back(token), 1};
      penalties.add(token);
      bookmark.has_text |= !tokenizer.is_special(token);
      emit(stream.push(token));
    }
    return Ending::kStopString;
  };
  emit(stream.resume(bookmark.held));
  result.ending = run_to_ending();
  if (!options.pauses) emit(stream.finish());

  std::vector<float> logits;
  if (unfed.empty()) logits = has_fed ? session.last_logits() : bookmark.logits;
  bookmark = {.unfed = {unfed.begin(), unfed.end()},
              .logits = std::move(logits),
              .recent = penalties.recent(),
              .held = stream.pause(),
              .has_text = bookmark.has_text,
              .sampled = bookmark.sampled + std::ssize(result.tokens)};
  return result;
}

Generation generate(Session& session, const Tokenizer& tokenizer, std::span<const Token> prompt,
                    const GenerationOptions& options, const std::function<void(std::string_view)>& on_text) {
  session.clear(0);
  Bookmark bookmark;
  bookmark.add_prompt(tokenizer, prompt);
  return generate(session, tokenizer, bookmark, options, on_text);
}

}  // namespace treadle
