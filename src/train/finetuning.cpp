#include "train/finetuning.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/arithmetic.h"
#include "models/outline.h"

namespace treadle {
namespace {

std::map<std::string, Tuning::LowRank> choose_low_ranks(const Outline& outline, const TuningRequest& request) {
  const int64_t rank = request.rank.value_or(16);
  const Tuning::LowRank form{rank, request.alpha ? static_cast<float>(*request.alpha / static_cast<double>(rank)) : 2};
  std::map<std::string, Tuning::LowRank> chosen;
  std::set<std::string> known;
  for (const auto& [name, layer] : outline.linear_layers) {
    if (request.targets.empty() && !layer.thin) chosen[name] = form;
    const std::string module = name.substr(0, name.rfind('.'));
    if (!layer.thin) known.insert(module.substr(module.rfind('.') + 1));
  }
  for (const std::string& target : request.targets) {
    const auto is_named = [&](const std::string& name) { return ("." + name).ends_with("." + target + ".weight"); };
    auto named = outline.linear_layers | std::views::keys | std::views::filter(is_named);
    require(!named.empty(), "--lora-targets {} names no linear layer; the model has {}", target,
            fmt::format("{}", fmt::join(known, ", ")));
    for (const std::string& name : named) chosen[name] = form;
  }
  require(!chosen.empty(), "the model has no linear layer that LoRA can tune; use --method full");
  return chosen;
}

void require_tunable(const Outline& outline, const Adapter& adapter, Method method) {
  const Tuning& tuning = adapter.tuning;
  const auto is_linear = [&](const std::string& name) { return outline.linear_layers.contains(name); };
  require(tuning.steered_layers.empty(), "a control vector cannot be part of training; apply it to the result");
  require(!tuning.has_starts || (method == Method::kState && tuning.low_ranks.empty()),
          "a tuned state can only go on alone, with --method state; tune the base itself, and give both results with "
          "--lora");
  require(adapter.replaced.empty() && (tuning.has_starts || method == Method::kLora) &&
              std::ranges::all_of(tuning.low_ranks | std::views::keys, is_linear),
          "--method {} cannot go on with all that the model's adapter changes; export the model merged, and tune that",
          method);
}

}  // namespace

TuningStart::TuningStart(const Model& model, const TuningRequest& request)
    : method(
          request.method.value_or(model.adapter && model.adapter->tuning.has_starts ? Method::kState : Method::kLora)) {
  require((method == Method::kLora && !model.adapter) || (!request.rank && !request.alpha && request.targets.empty()),
          "--lora-rank, --lora-alpha and --lora-targets are for a new adapter with --method lora");
  if (method == Method::kFull) {
    const Model whole = merged(model);
    architecture = whole.architecture;
    weights = whole.weights;
    return;
  }
  const Model& base = model.base ? *model.base : model;
  const Outline outline(*base.architecture);
  Tuning tuning;
  if (model.adapter) {
    require_tunable(outline, *model.adapter, method);
    tuning = model.adapter->tuning;
    weights = model.adapter->weights;
  } else if (method == Method::kLora) {
    tuning.low_ranks = choose_low_ranks(outline, request);
  } else {
    require(!outline.scan_states.empty(), "--method state needs a recurrent model, and this is {}",
            base.architecture->summary());
    tuning.has_starts = true;
  }
  frozen = std::make_shared<Model>(adapted(base, {tuning}));
  architecture = frozen->architecture;
}

void TuningStart::add_rows(std::vector<Token> tokens) {
  Tuning tuning = frozen->adapter->tuning;
  tuning.rows = std::move(tokens);
  frozen = std::make_shared<Model>(adapted(*frozen->base, {tuning}));
  architecture = frozen->architecture;
}

int64_t default_example_limit(const Architecture& architecture) {
  constexpr int64_t kLimit = 4096;
  return Outline(architecture).is_endless() ? kLimit : std::min(kLimit, architecture.context_length());
}

void choose_tuning_defaults(Request& request, Method method, int64_t data_tokens, int64_t longest_example) {
  constexpr int64_t kShortestWindow = 512;  // A CPU's products need that many rows to be at their fastest.
  constexpr double kTokensWorthRepeating = 3e6;
  Settings& settings = request.settings;
  if (settings.seq_len == 0) {
    const int64_t wanted = std::max(std::min(kShortestWindow, data_tokens), longest_example);
    settings.seq_len = std::min(round_up(wanted, 64), default_example_limit(*request.architecture));
  }
  if (!settings.length.is_set()) {
    settings.length.epochs = std::clamp(std::floor(kTokensWorthRepeating / static_cast<double>(data_tokens)), 1.0, 3.0);
  }
  if (method == Method::kState) settings.schedule.floor = 0.01;
  if (settings.schedule.peak > 0 || settings.optimizer.kind == OptimizerKind::kSgd) return;
  const double lora_rate = 0.024 / std::sqrt(static_cast<double>(Outline(*request.architecture).width));
  settings.schedule.peak = method == Method::kState ? 1 : method == Method::kLora ? lora_rate : lora_rate / 15;
}

std::vector<Token> unlearned_tokens(Scorer& scorer, const Dataset& data, const Tokenizer& tokenizer) {
  constexpr int64_t kCandidates = 256;
  constexpr int64_t kScored = 8;
  const auto is_special = [&](Token token) { return tokenizer.is_special(token); };
  const auto is_special_target = [&](const auto& pair) { return std::get<1>(pair) && is_special(std::get<0>(pair)); };
  std::vector<Example> examples;
  for (int64_t index = 0; index < kCandidates; ++index) {
    std::optional<Example> example = data.example(index);
    if (!example) break;
    if (std::ranges::any_of(std::views::zip(example->tokens, example->trained), is_special_target))
      examples.push_back(std::move(*example));
  }
  std::ranges::stable_sort(examples, {}, [](const Example& example) { return example.tokens.size(); });

  const double guessing = std::log(static_cast<double>(tokenizer.vocab_size()));
  std::map<Token, bool> is_known;
  std::set<Token> specials;
  const auto knows_all = [&] { return std::ranges::all_of(is_known | std::views::values, std::identity()); };
  for (const auto& [tokens, trained] : examples | std::views::take(kScored)) {
    TokenBatch batch{{tokens.begin(), tokens.end() - 1}, {}, {static_cast<int32_t>(tokens.size() - 1)}};
    for (const auto pair : std::views::zip(tokens, trained) | std::views::drop(1)) {
      batch.targets.push_back(is_special_target(pair) ? std::get<0>(pair) : kIgnoredTarget);
    }
    for (const auto [target, loss] : std::views::zip(batch.targets, scorer.losses(batch))) {
      if (target != kIgnoredTarget) is_known[target] |= loss < guessing;
    }
    if (knows_all()) return {};
    specials.insert_range(tokens | std::views::filter(is_special));
  }
  return {std::from_range, specials};
}

}  // namespace treadle
