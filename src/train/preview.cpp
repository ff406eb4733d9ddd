#include "train/preview.h"

#include <algorithm>
#include <utility>

namespace treadle {
namespace {

constexpr int64_t kLongestSample = 256;

// Of the first few examples, the shortest part before a target. In running text it is the first tokens, since one long
// document teaches nothing about beginnings.
std::vector<Token> sample_prompt(const TrainingData& data, int64_t seq_len) {
  constexpr int64_t kExamples = 8;
  std::vector<Token> prompt;
  const Dataset& examples = data.validation && data.validation->has_examples() ? *data.validation : *data.training;
  for (int64_t index = 0; index < kExamples; ++index) {
    const std::optional<Example> example = examples.example(index);
    if (!example) break;
    const auto length = std::max<ptrdiff_t>(1, std::ranges::find(example->trained, true) - example->trained.begin());
    if (prompt.empty() || length < std::ssize(prompt)) prompt.assign_range(std::span(example->tokens).first(length));
  }
  if (!prompt.empty()) return prompt;
  const int64_t tokens = std::clamp<int64_t>(seq_len / 4, 1, 12);
  TokenBatch opening;
  data.training->evaluation_windows(tokens)->append(0, opening);
  if (!opening.tokens.empty()) opening.tokens.resize(std::min<int64_t>(tokens, opening.lengths.front()));
  return opening.tokens;
}

}  // namespace

Preview::Preview(Backend& backend, const Recipe& recipe, const TrainingData& data, const Parameters& parameters,
                 GenerationOptions endings)
    : recipe_(recipe),
      data_(data),
      endings_(std::move(endings)),
      prompt_(sample_prompt(data, recipe.settings.seq_len)),
      scorer_(backend, *recipe.architecture, parameters.binder()),
      session_(backend, *recipe.architecture, parameters.binder(),
               {.context_length = std::min(std::ssize(prompt_) + kLongestSample, recipe.settings.seq_len)}) {}

std::optional<ValidationRecord> Preview::validate(int64_t step, int64_t most_tokens,
                                                  const std::function<void(double)>& progress) {
  if (!data_.validation) return {};
  const Settings& settings = recipe_.settings;
  const Evaluation found = evaluate(scorer_, *data_.validation, *recipe_.tokenizer,
                                    {settings.seq_len, settings.pass_tokens(), most_tokens, progress});
  if (found.tokens == 0) return {};
  return ValidationRecord{step, found.loss(), found.bits_per_byte()};
}

double Preview::training_loss() {
  const Evaluation found =
      evaluate(scorer_, *data_.training, *recipe_.tokenizer, {.window = recipe_.settings.seq_len, .most_tokens = 1});
  return found.tokens > 0 ? found.loss() : 0;
}

SampleRecord Preview::sample(int64_t step, int64_t most_tokens) {
  constexpr size_t kShownPromptTokens = 48;
  if (prompt_.empty() || std::ssize(prompt_) > session_.options().context_length) return {step};
  GenerationOptions options = endings_;
  options.max_tokens = most_tokens;
  options.sampling = {.temperature = 0.8, .min_p = 0.05, .seed = recipe_.settings.seed + step};
  std::vector<Token> tokens(std::from_range, std::span(prompt_).last(std::min(kShownPromptTokens, prompt_.size())));
  tokens.append_range(generate(session_, *recipe_.tokenizer, prompt_, options).tokens);
  return {step, decode(*recipe_.tokenizer, tokens)};
}

}  // namespace treadle
