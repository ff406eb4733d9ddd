#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/output.h"
#include "cli/rehearsals.h"
#include "cli/shared_flags.h"
#include "generate/divergence.h"
#include "train/evaluation.h"

namespace treadle {
namespace {

constexpr int64_t kDefaultWindow = 2048;  // Also how many tokens shorter windows are packed to.
constexpr int64_t kComparedRows = 128;    // Of logits at a time.

EvaluationOptions windows_for(int64_t window, const char* activity) {
  const auto progress = [=](double share) { show_progress(fmt::format("{} {:.0f}%", activity, 100 * share)); };
  return {.window = window, .pass_tokens = kDefaultWindow, .progress = progress};
}

// The largest batch of windows.
void rehearse_scoring(Backend& backend, const Model& model, int64_t window, int64_t data_tokens) {
  if (window == 0) return;
  const int64_t windows = std::max<int64_t>(1, std::min(kDefaultWindow, data_tokens) / window);
  const std::vector<Token> tokens(windows * window);
  Scorer(backend, *model.architecture, bind_weights(model.weights))
      .losses({tokens, tokens, std::vector(windows, static_cast<int32_t>(window))});
}

// A model whose tokenizer does not load is taken to share the other's.
bool share_vocabulary(const Model& model, const Model& other) {
  return model.architecture->vocab_size() == other.architecture->vocab_size() &&
         (!other.tokenizer || share_tokens(*model.tokenizer, *other.tokenizer));
}

std::string describe_examples(const DataCounts& counts, int64_t context) {
  const std::string text = fmt::format("scoring the targets of {} examples", counts.examples);
  return counts.cut == 0 ? text
                         : fmt::format("{}; {} are cut to {} tokens, which -c raises", text, counts.cut, context);
}

class EvalCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    declare_data_flags(flags, data_);
    flags.text("--against", "PATH", against_, "Also measure how far the predictions are from this model's");
  }

  void run(Invocation& invocation) override {
    require(!data_.paths.empty(), "give the text to predict with --data");
    const Model model = model_.load();
    const Tokenizer& tokenizer = model.require_tokenizer();
    const std::optional<Model> original = against_ ? std::optional(load_model(*against_)) : std::nullopt;
    if (original && !share_vocabulary(model, *original)) {
      fail("{} and {} have different vocabularies", model_.path->string(), against_->string());
    }
    int64_t wanted = kDefaultWindow;
    if (original) {
      const Outline outline(*original->architecture);
      outline.require_positions(invocation.context_length.value_or(0));
      wanted = std::min(wanted, outline.learned_positions.value_or(wanted));
    }
    invocation.devices();  // A missing one fails before the data is read.
    data_.prefer_examples = !invocation.flags.given("--text-field");
    const Sources sources = find_sources(data_);
    for (const SkippedFile& file : sources.skipped)
      remark(fmt::format("skipped: {} {}", file.path.string(), file.reason));
    const int64_t context = choose_context(invocation, *model.architecture, wanted);
    const auto data = open_dataset(sources, {.tokenizer = model.tokenizer,
                                             .most_example_tokens = context,
                                             .scratch_folder = std::filesystem::temp_directory_path(),
                                             .tokenizing = {.threads = invocation.threads(), .remark = remark}});
    if (data->has_examples()) remark(describe_examples(data->counts(), context));
    const int64_t window = std::min(data->size(), context);

    const SessionOptions options{.context_length = window, .chunk_rows = kComparedRows};
    std::vector<Rehearsal> rehearsals = {[&](Backend& backend) {
      rehearse_scoring(backend, model, window, data->size());
      if (original) session_rehearsal(model, options)(backend);
    }};
    if (original) rehearsals.push_back(session_rehearsal(*original, options));
    Backend& backend = invocation.place(*model.architecture, std::move(rehearsals));

    Scorer scorer(backend, *model.architecture, bind_weights(model.weights));
    const Evaluation found = evaluate(scorer, *data, tokenizer, windows_for(window, "scoring"));
    show_progress("");
    require(std::isfinite(found.nats), "the loss is not finite; the weights of {} are damaged", model_.path->string());
    const int64_t tokens = found.tokens;
    require(tokens > 0, "{} has no token to predict", data_.paths.front().string());
    Results results;
    results.add("tokens", tokens)
        .add("loss", found.loss())
        .add("perplexity", std::exp(found.loss()))
        .add("bits_per_byte", found.bits_per_byte());

    if (original) {
      Session ours(backend, *model.architecture, bind_weights(model.weights), options);
      Session theirs(backend, *original->architecture, bind_weights(original->weights), options);
      Divergence divergence;
      for_each_batch(*data, windows_for(window, "comparing"),
                     [&](const TokenBatch& batch) { divergence.add(ours, theirs, batch, kComparedRows); });
      show_progress("");
      require(std::isfinite(divergence.kl), "the KL is not finite; the weights of {} are damaged", against_->string());
      results.add("kl", divergence.kl / tokens)
          .add("top1_agreement", static_cast<double>(divergence.top1_agreements) / tokens);
    }
    results.print(invocation.json);
  }

 private:
  ModelFlags model_;
  SourceOptions data_;
  std::optional<Path> against_;
};

}  // namespace

std::unique_ptr<Command> make_eval_command() { return std::make_unique<EvalCommand>(); }

}  // namespace treadle
