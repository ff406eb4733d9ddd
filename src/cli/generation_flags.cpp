#include "cli/generation_flags.h"

#include <algorithm>
#include <array>
#include <random>

namespace treadle {

void GenerationFlags::declare(Flags& flags) {
  SamplingOptions& sampling = options_.sampling;
  flags.integer("-n,--n-predict", max_tokens_, {-1, kLargestCount}, "The most tokens to add. Default: -1, no limit");
  flags.real("--temp", sampling.temperature, {0, 1000}, "0 always takes the likeliest token. Default: 0.8");
  flags.integer("--top-k", sampling.top_k, kNotNegative, "Keep this many tokens; 0 keeps all. Default: 40");
  flags.real("--top-p", sampling.top_p, {0, 1}, "Keep this share of the probability. Default: 0.95");
  flags.real("--min-p", sampling.min_p, {0, 1}, "Drop tokens below this share of the likeliest. Default: 0.05");
  PenaltyOptions& penalties = options_.penalties;
  flags.integer("--repeat-last-n", penalties.window, {-1, kLargestCount},
                "How many of the last tokens are penalized; -1 is all. Default: 64");
  flags.real("--repeat-penalty", penalties.repeat, {0.01, 100}, "Divide their logits by this. Default: 1");
  flags.real("--presence-penalty", penalties.presence, {-1000, 1000}, "Subtract this from their logits. Default: 0");
  flags.real("--frequency-penalty", penalties.frequency, {-1000, 1000},
             "Subtract this for each time that one came. Default: 0");
  flags.list("--stop", "TEXT", options_.stops, "End before any of these");
}

GenerationOptions GenerationFlags::options(const Invocation& invocation) const {
  require(!std::ranges::contains(options_.stops, ""), "--stop cannot be empty");
  GenerationOptions options = options_;
  if (max_tokens_ >= 0) options.max_tokens = max_tokens_;
  options.sampling.seed = invocation.seed ? *invocation.seed : std::random_device()();
  return options;
}

int64_t GenerationFlags::room(const Architecture& architecture) const {
  constexpr int64_t kDefaultRoom = 4096;  // A model's whole context may not fit in memory.
  if (max_tokens_ >= 0) return std::max<int64_t>(max_tokens_, 1);
  return Outline(architecture).is_endless() ? kLongestSequence : kDefaultRoom;
}

const char* mend_for_context(const Architecture& architecture, int64_t context) {
  return context == Outline(architecture).learned_positions ? "the model has learned no more positions"
                                                            : "raise it with -c";
}

const char* ending_name(Ending ending) {
  constexpr std::array kEndings = {"max_tokens", "end_token", "stop_string", "context_full", "interrupted"};
  return kEndings.at(static_cast<size_t>(ending));
}

}  // namespace treadle
