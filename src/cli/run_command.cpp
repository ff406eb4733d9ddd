#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/rehearsals.h"
#include "cli/shared_flags.h"
#include "generate/state_file.h"

namespace treadle {
namespace {

// What is left for the continuation when neither -n nor -c says. A model's whole context may not fit in memory.
constexpr int64_t kDefaultRoom = 4096;

class RunCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    prompt_.declare(flags);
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
    flags.text("--load-state", "FILE", load_state_, "Go on from this state; the prompt comes after its text");
    flags.text("--save-state", "FILE", save_state_, "Write the state at the end, or at Ctrl-C");
  }

  void run(Invocation& invocation) override {
    require(!std::ranges::contains(options_.stops, ""), "--stop cannot be empty");
    if (save_state_) require_saveable(invocation);
    const std::string prompt = prompt_.read();
    const Model model = model_.load();
    const Tokenizer& tokenizer = model.require_tokenizer();
    auto [snapshot, bookmark] = load_state_ ? read_state(*load_state_, model) : SavedState{};
    const std::vector<Token> tokens = load_state_
                                          ? tokenizer.encode_part(prompt, Specials::kParse, bookmark.next_part())
                                          : encode_prompt(tokenizer, prompt);
    const std::string text = bookmark.add_prompt(tokenizer, tokens) + prompt;
    if (max_tokens_ >= 0) options_.max_tokens = max_tokens_;
    options_.end_tokens = model.end_tokens;
    options_.sampling.seed = invocation.seed ? *invocation.seed : std::random_device()();

    const Outline outline(*model.architecture);
    const int64_t length = snapshot.length + std::ssize(bookmark.unfed);
    const int64_t room = max_tokens_ >= 0       ? std::max<int64_t>(max_tokens_, 1)
                         : outline.is_endless() ? kLongestSequence
                                                : kDefaultRoom;
    const int64_t context = choose_context(invocation, *model.architecture, length + room);
    const char* mend =
        context == outline.learned_positions ? "the model has learned no more positions" : "raise it with -c";
    require(length <= context, "{} {} tokens, but the context holds {}; {}",
            load_state_ ? "the state and the prompt have" : "the prompt has", length, context, mend);
    Backend& backend = invocation.place(*model.architecture, {session_rehearsal(model, {context})});
    Session session(backend, *model.architecture, bind_weights(model.weights), {context});
    if (load_state_) session.restore(0, std::exchange(snapshot, {}));
    if (save_state_) {
      catch_interrupts();
      options_.pauses = true;
      options_.interrupted = [] { return interrupt_signal() != 0; };
    }

    // The prompt waits for the first result, so that a model that fails prints nothing.
    std::string_view unprinted = text;
    const auto stream = [&](std::string_view piece) {
      if (!invocation.json) print(std::string(std::exchange(unprinted, "")).append(piece));
    };
    const Generation result = generate(session, tokenizer, bookmark, options_, stream);
    if (save_state_) write_state(*save_state_, model, {session.snapshot(0), bookmark});
    stream(::isatty(STDOUT_FILENO) != 0 ? "\n" : "");

    if (result.ending == Ending::kContextFull) {
      remark(fmt::format("stopped: the context of {} tokens is full; {}", context, mend));
    }
    if (result.ending == Ending::kInterrupted) {
      remark(fmt::format("interrupted: --load-state {} goes on", save_state_->string()));
      invocation.exit_status = 128 + interrupt_signal();
    }
    if (!invocation.json) return;
    // By Ending.
    constexpr std::array kEndings = {"max_tokens", "end_token", "stop_string", "context_full", "interrupted"};
    Results()
        .add("prompt", text)
        .add("text", result.text)
        .add("ids", result.tokens)
        .add("ending", kEndings.at(static_cast<size_t>(result.ending)))
        .print(true);
  }

 private:
  // Fails now instead of after the work. To name the loaded file is to ask for it to be replaced.
  void require_saveable(const Invocation& invocation) const {
    require(!is_directory(*save_state_), "{} is a folder; --save-state needs the name of a file",
            save_state_->string());
    std::error_code missing;
    if (!load_state_ || !equivalent(*load_state_, *save_state_, missing)) invocation.require_writable(*save_state_);
    const OutputFile trial(*save_state_);
  }

  ModelFlags model_;
  PromptFlags prompt_;
  std::optional<Path> load_state_;
  std::optional<Path> save_state_;
  int64_t max_tokens_ = -1;
  GenerationOptions options_{.sampling = {.temperature = 0.8, .top_k = 40, .top_p = 0.95, .min_p = 0.05}};
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace treadle
