// Answering prompts that mostly start as the one before did, such as the turns of a chat.
#pragma once

#include <deque>

#include "generate/generation.h"

namespace treadle {

struct Response {
  Generation generation;
  int64_t reused = 0;  // How many of the prompt's tokens were not computed again.
};

class Responder {
 public:
  // It owns slot 0 of the session. Both must outlive it.
  Responder(Session& session, const Tokenizer& tokenizer) : session_(session), tokenizer_(tokenizer) {}

  // Gives what a fresh session would, except that the seed's random numbers go on from call to call. The prompt has to
  // fit in the context. `lasting` is how many of its tokens the next prompt is expected to keep: a recurrent state
  // cannot be cut back, so a copy is made there.
  Response respond(std::span<const Token> prompt, int64_t lasting, const GenerationOptions& options,
                   const std::function<void(std::string_view)>& on_text = {});

 private:
  void keep_at_most(int64_t length);
  void read_to_checkpoint(std::span<const Token> start, const GenerationOptions& options);

  Session& session_;
  const Tokenizer& tokenizer_;
  std::vector<Token> tokens_;         // The session holds a start of these.
  std::deque<Snapshot> checkpoints_;  // Within what it holds, the shortest first.
  int64_t sampled_ = 0;
};

}  // namespace treadle
