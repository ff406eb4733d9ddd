#include "cli/rehearsals.h"

#include <algorithm>

namespace treadle {

Rehearsal session_rehearsal(const Model& model, const SessionOptions& options) {
  return [&model, options](Backend& backend) {
    Session session(backend, *model.architecture, bind_weights(model.weights), options);
    const std::vector<Token> tokens(std::min(options.context_length, options.chunk_tokens));
    const int64_t length = std::ssize(tokens);
    const int64_t wanted = std::clamp<int64_t>(options.chunk_rows / options.slots, 1, length);
    std::vector<Feed> feeds;
    for (int32_t slot = 0; slot < options.slots && slot * length < options.chunk_tokens; ++slot) {
      feeds.push_back({tokens, slot, wanted});
    }
    session.run(feeds);
  };
}

Rehearsal training_rehearsal(const Architecture& architecture, TrainerOptions options) {
  options.recompute = options.recompute.value_or(Recompute::kLayers);
  return [&architecture, options](Backend& backend) { const Trainer trainer(backend, architecture, options); };
}

}  // namespace treadle
