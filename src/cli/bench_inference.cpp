#include "cli/bench_inference.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/bench_weights.h"
#include "cli/rehearsals.h"
#include "core/machine.h"
#include "core/random.h"
#include "core/stopwatch.h"
#include "core/units.h"
#include "models/gguf_mix.h"

namespace treadle {

void InferenceBench::declare(Flags& flags) {
  constexpr int64_t kMostTokens = 1 << 24;
  flags.integer("--prompt-tokens", prompt_tokens_, {0, kMostTokens},
                "Tokens to prefill in each sequence. Default: 512");
  flags.integer("--gen-tokens", generated_tokens_, {0, kMostTokens}, "Tokens to decode after them. Default: 64");
  flags.integer("--parallel", sequences_, {1, 4096}, "Sequences that run together. Default: 1");
  flags.integer("--repetitions", repetitions_, {1, 1000}, "Timed runs, of which the median counts. Default: 3");
  flags.add({"--type", "NAME",
             "Of the random weights of --config: f32, bf16, q8_0, q4_0, q4_k_m and others. Default: f32",
             Flag::Values::kOne, [this](const std::string& name) { matrix_type_ = find_gguf_mix(name).usual; }});
}

SessionOptions InferenceBench::session_options(const Invocation& invocation) const {
  return {.context_length = invocation.context_length.value_or(prompt_tokens_ + generated_tokens_),
          .slots = sequences_};
}

void InferenceBench::supply_weights(const Invocation& invocation, Model& model) const {
  require(model.weights.empty() || !matrix_type_, "--type is for --config; to change a model's type, use export");
  if (model.weights.empty()) {
    const Architecture& architecture = *model.architecture;
    const DType type = matrix_type_.value_or(DType::kF32);
    // They overlap, so the largest bounds what they take before they are packed. Placing them checks the rest.
    int64_t largest = 0;
    for (const Parameter& parameter : architecture.parameters())
      largest = std::max(largest, f32(parameter.shape).bytes());
    require(largest <= available_memory(), "random weights need {} of memory, but {} is free; use a smaller model",
            format_bytes(largest), format_bytes(available_memory()));
    model.weights = overlapping_weights(architecture, type, invocation.seed.value_or(0));
  }
}

Backend& InferenceBench::place(Invocation& invocation, const Model& model) const {
  require(prompt_tokens_ + generated_tokens_ > 0, "--prompt-tokens and --gen-tokens cannot both be 0");
  return invocation.place(*model.architecture, {session_rehearsal(model, session_options(invocation))});
}

void InferenceBench::run(Invocation& invocation, const Model& model, const DeviceLimits& limits,
                         Results& results) const {
  const int64_t length = prompt_tokens_ + generated_tokens_;
  const Architecture& architecture = *model.architecture;
  Backend& backend = invocation.backend();
  const uint64_t seed = invocation.seed.value_or(0);
  Session session(backend, architecture, bind_weights(model.weights), session_options(invocation));
  std::vector<Token> tokens(length);
  for (int64_t i = 0; i < length; ++i) tokens[i] = Random(seed).below(architecture.vocab_size(), i);
  Sampler greedy({.temperature = 0});
  const std::vector<Choice> choices(sequences_, {&greedy});
  const auto feed_all = [&](int64_t first, int64_t count) {
    std::vector<Feed> feeds(sequences_, {std::span(tokens).subspan(first, count)});
    for (int32_t slot = 0; slot < sequences_; ++slot) feeds[slot].slot = slot;
    if (count > 0) session.choose(feeds, choices);
  };

  std::vector<double> prefill_seconds;
  std::vector<double> decode_seconds;
  double prefill_operations = 0;
  for (int64_t repetition = 0; repetition <= repetitions_; ++repetition) {  // The first compiles and warms up.
    show_progress(repetition == 0 ? "warming up" : fmt::format("run {} of {}", repetition, repetitions_));
    for (int32_t slot = 0; slot < sequences_; ++slot) session.clear(slot);
    const double operations_before = session.operations();
    const Stopwatch stopwatch;
    feed_all(0, prompt_tokens_);
    const double prefilled = stopwatch.seconds();
    prefill_operations = session.operations() - operations_before;
    for (int64_t position = prompt_tokens_; position < length; ++position) feed_all(position, 1);
    if (repetition == 0) continue;
    decode_seconds.push_back(stopwatch.seconds() - prefilled);
    prefill_seconds.push_back(prefilled);
  }
  show_progress("");

  if (prompt_tokens_ > 0) {
    const double seconds = median(prefill_seconds);
    results.add("prefill_tokens_per_second", sequences_ * prompt_tokens_ / seconds);
    add_share(results, "prefill_share", prefill_operations / seconds, limits.operations_per_second, "arithmetic");
  }
  if (generated_tokens_ > 0) {
    const double step_seconds = median(decode_seconds) / generated_tokens_;
    const double cached_tokens = sequences_ * (prompt_tokens_ + generated_tokens_ / 2.0);
    const Outline outline(architecture);
    const double weights_read =
        architecture.parameter_count() - outline.looked_up_weights - outline.idle_weights(sequences_);
    const double step_bytes =
        weights_read / architecture.parameter_count() * packed_bytes(backend, outline, model.weights) +
        cached_tokens * outline.cache_bytes_per_token(backend) + sequences_ * outline.state_bytes(backend);
    results.add("decode_tokens_per_second", sequences_ / step_seconds);
    add_share(results, "decode_share", step_bytes / step_seconds, limits.bytes_per_second, "memory bandwidth");
  }
}

}  // namespace treadle
