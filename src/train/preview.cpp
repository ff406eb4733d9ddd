#include "train/preview.h"

#include <algorithm>

#include "generate/generation.h"

namespace treadle {
namespace {

constexpr int64_t kLongestSample = 256;

}  // namespace

Preview::Preview(Backend& backend, const Recipe& recipe, const TrainingData& data, const Parameters& parameters)
    : recipe_(recipe),
      data_(data),
      scorer_(backend, *recipe.architecture, parameters.binder()),
      session_(backend, *recipe.architecture, parameters.binder(),
               {.context_length = std::min(kLongestSample, recipe.settings.seq_len)}) {}

std::optional<ValidationRecord> Preview::validate(int64_t step, int64_t most_tokens,
                                                  const std::function<void(double)>& progress) {
  if (!data_.validation) return {};
  const Settings& settings = recipe_.settings;
  const Evaluation found = evaluate(scorer_, *data_.validation, *recipe_.tokenizer,
                                    {settings.seq_len, settings.trainer().pass_tokens, most_tokens, progress});
  if (found.tokens == 0) return {};
  return ValidationRecord{step, found.loss(), found.bits_per_byte()};
}

double Preview::training_loss() {
  const Evaluation found =
      evaluate(scorer_, *data_.training, *recipe_.tokenizer, {.window = recipe_.settings.seq_len, .most_tokens = 1});
  return found.tokens > 0 ? found.loss() : 0;
}

// It goes on from the first tokens of the data, since a corpus of one long document teaches nothing about beginnings.
SampleRecord Preview::sample(int64_t step, int64_t most_tokens) {
  const int64_t prompt_tokens = std::clamp<int64_t>(recipe_.settings.seq_len / 4, 1, 12);
  TokenBatch opening;
  data_.training->evaluation_windows(prompt_tokens)->append(0, opening);
  if (opening.tokens.empty()) return {step};
  const std::span prompt = std::span(opening.tokens).first(std::min<int64_t>(prompt_tokens, opening.lengths.front()));
  const SamplingOptions sampling{.temperature = 0.8, .min_p = 0.05, .seed = recipe_.settings.seed + step};
  const Generation generation =
      generate(session_, *recipe_.tokenizer, prompt, {.max_tokens = most_tokens, .sampling = sampling});
  std::vector<Token> tokens(prompt.begin(), prompt.end());
  tokens.insert(tokens.end(), generation.tokens.begin(), generation.tokens.end());
  return {step, decode(*recipe_.tokenizer, tokens)};
}

}  // namespace treadle
