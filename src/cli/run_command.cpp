#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "cli/generation_flags.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/rehearsals.h"
#include "cli/shared_flags.h"
#include "generate/state_file.h"

namespace treadle {
namespace {

class RunCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    prompt_.declare(flags);
    generation_.declare(flags);
    flags.text("--load-state", "FILE", load_state_, "Go on from this state; the prompt comes after its text");
    flags.text("--save-state", "FILE", save_state_, "Write the state at the end, or at Ctrl-C");
  }

  void run(Invocation& invocation) override {
    GenerationOptions options = generation_.options(invocation);
    if (save_state_) require_saveable(invocation);
    const std::string prompt = prompt_.read();
    const Model model = model_.load();
    const Tokenizer& tokenizer = model.require_tokenizer();
    auto [snapshot, bookmark] = load_state_ ? read_state(*load_state_, model) : SavedState{};
    const std::vector<Token> tokens = load_state_
                                          ? tokenizer.encode_part(prompt, Specials::kParse, bookmark.next_part())
                                          : encode_prompt(tokenizer, prompt);
    const std::string text = bookmark.add_prompt(tokenizer, tokens) + prompt;
    options.end_tokens = model.end_tokens;

    const int64_t length = snapshot.length + std::ssize(bookmark.unfed);
    const int64_t context =
        choose_context(invocation, *model.architecture, length + generation_.room(*model.architecture));
    const char* mend = mend_for_context(*model.architecture, context);
    require(length <= context, "{} {} tokens, but the context holds {}; {}",
            load_state_ ? "the state and the prompt have" : "the prompt has", length, context, mend);
    Backend& backend = invocation.place(*model.architecture, {session_rehearsal(model, {context})});
    Session session(backend, *model.architecture, bind_weights(model.weights), {context});
    if (load_state_) session.restore(0, std::exchange(snapshot, {}));
    if (save_state_) {
      catch_interrupts();
      options.pauses = true;
      options.interrupted = [] { return interrupt_signal() != 0; };
    }

    // The prompt waits for the first result, so that a model that fails prints nothing.
    std::string_view unprinted = text;
    const auto stream = [&](std::string_view piece) {
      if (!invocation.json) print(std::string(std::exchange(unprinted, "")).append(piece));
    };
    const Generation result = generate(session, tokenizer, bookmark, options, stream);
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
    Results()
        .add("prompt", text)
        .add("text", result.text)
        .add("ids", result.tokens)
        .add("ending", ending_name(result.ending))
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
  GenerationFlags generation_;
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace treadle
