#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include "cli/output.h"
#include "cli/shared_flags.h"
#include "generate/generation.h"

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
    flags.list("--stop", "TEXT", options_.stops, "End before any of these");
  }

  void run(Invocation& invocation) override {
    require(std::ranges::count(options_.stops, "") == 0, "--stop cannot be empty");
    const std::string text = prompt_.read();
    const Model model = model_.load();
    const Tokenizer& tokenizer = model.require_tokenizer();
    const std::vector<Token> prompt = encode_prompt(tokenizer, text);
    if (max_tokens_ >= 0) options_.max_tokens = max_tokens_;
    options_.end_tokens = model.end_tokens;
    options_.sampling.seed = invocation.seed ? *invocation.seed : std::random_device()();

    const int64_t wanted = std::ssize(prompt) + (max_tokens_ >= 0 ? std::max<int64_t>(max_tokens_, 1) : kDefaultRoom);
    const int64_t context = choose_context(invocation, *model.architecture, wanted);
    require(std::ssize(prompt) <= context, "the prompt has {} tokens, but the context holds {}; raise it with -c",
            prompt.size(), context);
    Session session(invocation.backend(), *model.architecture, bind_weights(model.weights), {context});

    // The prompt waits for the first result, so that a model that fails prints nothing.
    std::string_view unprinted = text;
    const auto stream = [&](std::string_view piece) {
      if (!invocation.json) print(std::string(std::exchange(unprinted, "")).append(piece));
    };
    const Generation result = generate(session, tokenizer, prompt, options_, stream);
    stream(::isatty(STDOUT_FILENO) != 0 ? "\n" : "");

    if (result.ending == Ending::kContextFull) {
      remark(fmt::format("stopped: the context of {} tokens is full; -c raises it", context));
    }
    if (!invocation.json) return;
    constexpr std::array kEndings = {"max_tokens", "end_token", "stop_string", "context_full"};  // By Ending.
    Results()
        .add("prompt", text)
        .add("text", result.text)
        .add("ids", result.tokens)
        .add("ending", kEndings.at(static_cast<size_t>(result.ending)))
        .print(true);
  }

 private:
  ModelFlags model_;
  PromptFlags prompt_;
  int64_t max_tokens_ = -1;
  GenerationOptions options_{.sampling = {.temperature = 0.8, .top_k = 40, .top_p = 0.95, .min_p = 0.05}};
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace treadle
