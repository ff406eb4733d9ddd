#include <fmt/format.h>

#include <ranges>

#include "cli/output.h"
#include "cli/shared_flags.h"
#include "generate/contrast.h"
#include "generate/generation.h"
#include "models/gguf_adapter.h"
#include "text/lines.h"
#include "text/spelling.h"
#include "text/utf8.h"

namespace treadle {
namespace {

// A prompt on each line that is not empty, in which \n stands for a line break.
std::vector<std::vector<Token>> read_prompt_lines(const Path& file, const Tokenizer& tokenizer) {
  const std::string text = read_file(file);
  require_utf8(text, file.string());
  std::vector<std::vector<Token>> prompts;
  for_each_line(text, [&](size_t /*number*/, std::string_view line) {
    prompts.push_back(encode_prompt(tokenizer, replace_all(line, "\\n", "\n")));
  });
  return prompts;
}

class SteerCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    flags.text("--positive-file", "FILE", positive_, "Prompts that have the wanted quality, one on each line")
        .required = true;
    flags.text("--negative-file", "FILE", negative_, "As many that lack it, in the same order").required = true;
    flags.text("-o,--output", "FILE", output_, "The GGUF file to write").required = true;
  }

  void run(Invocation& invocation) override {
    invocation.require_writable(output_);
    const Model model = model_.load();
    const auto positive = read_prompt_lines(positive_, model.require_tokenizer());
    const auto negative = read_prompt_lines(negative_, model.require_tokenizer());
    require(!positive.empty() && positive.size() == negative.size(),
            "{} has {} prompts and {} has {}, but they go in pairs", positive_.string(), positive.size(),
            negative_.string(), negative.size());
    require(positive != negative, "{} and {} have the same prompts", positive_.string(), negative_.string());
    std::vector<PromptPair> pairs;
    for (const auto [with, without] : std::views::zip(positive, negative)) pairs.push_back({with, without});

    Backend& backend =
        invocation.place(*model.architecture, {[&](Backend& device) { contrast(device, model, pairs); }});
    const Adapter vector = contrast(backend, model, pairs,
                                    [](double share) { show_progress(fmt::format("reading {:.0f}%", 100 * share)); });
    show_progress("");
    save_control_vector(model.base ? *model.base : model, vector, output_);
    Results()
        .add("output", output_.string())
        .add("pairs", std::ssize(pairs))
        .add("layers", std::ssize(vector.weights))
        .print(invocation.json);
  }

 private:
  ModelFlags model_;
  Path positive_;
  Path negative_;
  Path output_;
};

}  // namespace

std::unique_ptr<Command> make_steer_command() { return std::make_unique<SteerCommand>(); }

}  // namespace treadle
