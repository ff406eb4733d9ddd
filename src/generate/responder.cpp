#include "generate/responder.h"

#include <algorithm>

namespace treadle {

Response Responder::respond(std::span<const Token> prompt, int64_t lasting, const GenerationOptions& options,
                            const std::function<void(std::string_view)>& on_text) {
  require(!prompt.empty(), "the prompt is empty");
  const int64_t last = std::ssize(prompt) - 1;  // Its logits are needed, so it is always computed.
  keep_at_most(std::min(std::ranges::mismatch(prompt, tokens_).in1 - prompt.begin(), last));
  tokens_.assign_range(prompt);
  Response response{.reused = session_.length(0)};
  if (session_.is_recurrent()) read_to_checkpoint(prompt.first(std::min(lasting, last)), options);

  Bookmark bookmark{.sampled = sampled_};
  bookmark.add_prompt(tokenizer_, prompt);
  bookmark.unfed.assign_range(prompt.subspan(session_.length(0)));
  response.generation = generate(session_, tokenizer_, bookmark, options, on_text);
  sampled_ = bookmark.sampled + 1;  // An end token takes a number too.
  tokens_.append_range(response.generation.tokens);
  return response;
}

void Responder::keep_at_most(int64_t length) {
  if (length >= session_.length(0)) return;
  if (!session_.is_recurrent()) return session_.rewind(0, {length});
  while (!checkpoints_.empty() && checkpoints_.back().length > length) checkpoints_.pop_back();
  if (checkpoints_.empty()) return session_.clear(0);
  session_.rewind(0, checkpoints_.back());
}

void Responder::read_to_checkpoint(std::span<const Token> start, const GenerationOptions& options) {
  constexpr size_t kMostCheckpoints = 4;  // Enough to take back a few turns. Each is a whole state.
  while (session_.length(0) < std::ssize(start)) {
    if (options.interrupted && options.interrupted()) return;
    const std::span<const Token> rest = start.subspan(session_.length(0));
    session_.run({.tokens = rest.first(std::min(std::ssize(rest), session_.options().chunk_tokens)), .wanted = 0});
  }
  if (session_.length(0) == (checkpoints_.empty() ? 0 : checkpoints_.back().length)) return;
  if (checkpoints_.size() == kMostCheckpoints) checkpoints_.pop_front();
  checkpoints_.push_back(session_.checkpoint(0));
}

}  // namespace treadle
