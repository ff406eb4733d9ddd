#include "train/preparation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "core/arithmetic.h"
#include "core/units.h"
#include "data/text_sample.h"
#include "models/hugging_face_layouts.h"
#include "models/outline.h"
#include "text/bpe_trainer.h"
#include "train/defaults.h"

namespace treadle {
namespace {

Budget budget_for(const Request& request, double data_tokens, double peak_operations) {
  const Settings& settings = request.settings;
  const int64_t parameters = request.architecture ? request.architecture->parameter_count() : request.parameters;
  return {.length = settings.length,
          .data_tokens = data_tokens,
          .peak_operations = peak_operations,
          .parameters = static_cast<double>(parameters),
          .step_tokens =
              static_cast<double>(settings.batch_size * settings.seq_len) * static_cast<double>(settings.accumulate)};
}

// Before the text is tokenized.
double estimate_tokens(const Request& request, const Sources& sources) {
  constexpr double kBytesPerToken = 3;
  constexpr double kShardBytesPerToken = 2;
  const bool by_bytes = request.tokenizer && request.tokenizer->vocab_size() < 300;
  return static_cast<double>(sources.text_bytes()) / (by_bytes ? 1 : kBytesPerToken) +
         static_cast<double>(sources.bytes() - sources.text_bytes()) / kShardBytesPerToken;
}

std::shared_ptr<const Tokenizer> learn_tokenizer(const Sources& sources, int64_t vocab_size, bool holds_out,
                                                 const Workshop& workshop) {
  require(sources.text_bytes() == sources.bytes(),
          "token shards hold ids and no text; name the tokenizer that made them with --tokenizer");
  SampleOptions options;
  if (!holds_out) options.held_out_share = 0;
  const auto expected = static_cast<double>(std::clamp<int64_t>(sources.text_bytes(), 1, options.max_bytes));
  BpeTrainer trainer;
  double read = 0;
  sample_text(sources, options, [&](std::string_view text) {
    workshop.check_interrupt();
    workshop.display.show_phase("Learning a tokenizer", read / expected);
    trainer.add(text);
    read += static_cast<double>(text.size());
  });
  return trainer.train(vocab_size);
}

Sources find_and_tell(const SourceOptions& options, const Workshop& workshop) {
  constexpr size_t kMostNamed = 5;
  Sources sources = find_sources(options);
  for (const SkippedFile& file : std::span(sources.skipped).first(std::min(kMostNamed, sources.skipped.size()))) {
    workshop.display.show_note(fmt::format("Skipped: {} {}", file.path.string(), file.reason));
  }
  if (sources.skipped.size() > kMostNamed)
    workshop.display.show_note(fmt::format("Skipped {} more files", sources.skipped.size() - kMostNamed));
  return sources;
}

void choose_batch(Settings& settings, const Request& request, const RunSize& size, int64_t data_tokens) {
  // Longer passes are no faster on a CPU, and take more memory. A GPU needs longer ones to fill its cores.
  // Beside a frozen base, a pass is most of the memory.
  const int64_t pass_tokens = request.on_gpu ? 8192 : request.frozen ? 512 : 2048;
  if (settings.batch_size > 0) return;
  const int64_t step_tokens = std::min(default_step_tokens(size), data_tokens);
  const int64_t windows = std::max<int64_t>(1, step_tokens / settings.seq_len);
  if (!request.accumulate_given)
    settings.accumulate = std::min(windows, ceil_div(windows * settings.seq_len, pass_tokens));
  settings.batch_size = ceil_div(windows, settings.accumulate);
}

// GPT-2's public configuration asks for dropout, and refusing that would rule out training from it.
void tell_of_dropout(const Json& config, Display& display) {
  for (const char* key : {"attention_dropout", "attn_pdrop", "embd_pdrop", "resid_pdrop"}) {
    const Json rate = config.value(key, Json());
    if (rate.is_null() || rate == 0) continue;
    display.show_note(fmt::format("Training has no dropout, so {} {} has no effect", key, json_text(rate)));
  }
}

}  // namespace

DatasetOptions Workshop::reading(const Sources& sources, const Settings& settings,
                                 std::shared_ptr<const Tokenizer> tokenizer) const {
  const auto progress = [this, total = static_cast<double>(sources.bytes())](int64_t bytes) {
    check_interrupt();
    display.show_phase("Tokenizing", static_cast<double>(bytes) / total);
  };
  return {.tokenizer = std::move(tokenizer),
          .most_example_tokens = settings.seq_len,
          .scratch_folder = settings.data.run_folder,
          .tokenizing = {threads, progress, [this](const std::string& note) { display.show_note(note); }}};
}

uint64_t TrainingData::fingerprint() const {
  return Random(training->fingerprint()).bits(validation ? validation->fingerprint() : 0);
}

DataSources find_data(const Settings& settings, const Workshop& workshop) {
  DataSources found{find_and_tell(settings.data, workshop)};
  if (settings.valid.empty()) return found;
  SourceOptions options = settings.data;
  options.paths = settings.valid;
  found.validation = find_and_tell(options, workshop);

  std::set<Path> held_out;
  for (const SourceFile& file : found.validation->files) held_out.insert(canonical(file.path));
  for (const Path& named : settings.data.paths) held_out.erase(canonical(named));  // That is asked for.
  std::erase_if(found.training.files, [&](const SourceFile& file) { return held_out.contains(canonical(file.path)); });
  require(!found.training.files.empty(), "--valid holds every file of --data, which leaves nothing to train on");
  return found;
}

void choose_length_and_tokenizer(Request& request, const Sources& sources, double peak_operations,
                                 const Workshop& workshop) {
  Budget budget = budget_for(request, estimate_tokens(request, sources), peak_operations);
  if (!budget.length.is_set()) budget.length = request.settings.length = default_length(budget);
  if (request.tokenizer) return;
  const int64_t fitting =
      request.architecture ? request.architecture->vocab_size() : default_vocab_size(default_size(budget));
  request.tokenizer = learn_tokenizer(sources, request.vocab_size > 0 ? request.vocab_size : fitting,
                                      request.settings.valid.empty(), workshop);
}

Recipe choose_recipe(const Request& request, int64_t data_tokens, int64_t longest_example, double peak_operations,
                     Display& display) {
  Recipe recipe{request.settings, request.architecture, request.tokenizer, request.end_tokens, request.frozen};
  Settings& settings = recipe.settings;
  Budget budget = budget_for(request, static_cast<double>(data_tokens), peak_operations);
  RunSize size = default_size(budget);
  const int64_t vocab_size = request.tokenizer->vocab_size();
  if (settings.seq_len == 0) {
    settings.seq_len = std::max(default_seq_len(size), longest_example);
    if (recipe.architecture) settings.seq_len = std::min(settings.seq_len, recipe.architecture->context_length());
  }
  if (!recipe.architecture) {
    const SizeRequest wanted{std::llround(size.parameters), vocab_size, settings.seq_len};
    recipe.architecture = make_architecture(config_for_size(request.family, wanted), "--size");
  }
  const Architecture& architecture = *recipe.architecture;
  require(vocab_size <= architecture.vocab_size(), "the tokenizer has {} tokens, but the model's vocab_size is only {}",
          vocab_size, architecture.vocab_size());
  require(settings.seq_len <= architecture.context_length() || Outline(architecture).is_endless(),
          "--seq-len {} is longer than the model's context of {} (max_position_embeddings)", settings.seq_len,
          architecture.context_length());
  if (!recipe.frozen) hugging_face_layout(architecture);  // Refuses now what could not be saved.
  tell_of_dropout(architecture.config(), display);

  budget.parameters = static_cast<double>(architecture.parameter_count());
  if (request.parameters > 0 && budget.parameters > 1.5 * static_cast<double>(request.parameters)) {
    display.show_note(
        fmt::format("With a vocabulary of {}, the smallest model has {} parameters, which is more than --size",
                    vocab_size, format_count(budget.parameters)));
  }
  size = default_size(budget);
  if (settings.valid.empty()) settings.held_out = default_held_out(size, data_tokens);
  choose_batch(settings, request, size, data_tokens - settings.held_out);
  if (settings.optimizer.kind == OptimizerKind::kMuon && !request.momentum_given) {
    const auto step_tokens = static_cast<double>(settings.pass_tokens()) * static_cast<double>(settings.accumulate);
    settings.optimizer.momentum =
        default_muon_momentum(settings.length.steps > 0 ? settings.length.steps : size.tokens / step_tokens);
  }
  if (settings.schedule.peak == 0) {
    settings.schedule.peak = default_learning_rate(size, settings.optimizer.kind, request.pretrained);
  }
  return recipe;
}

TrainingData split_data(const std::shared_ptr<const Dataset>& whole, const DataSources& sources, const Recipe& recipe,
                        const Workshop& workshop) {
  const Settings& settings = recipe.settings;
  const int64_t files = std::ssize(sources.training.files);
  if (const std::optional<Sources>& valid = sources.validation) {
    return {whole, open_dataset(*valid, workshop.reading(*valid, settings, recipe.tokenizer)), files};
  }
  const auto [training, held_out] = whole->split(settings.held_out, settings.seed);
  return {training, held_out, files};
}

}  // namespace treadle
