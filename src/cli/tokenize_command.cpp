#include "cli/output.h"
#include "cli/shared_flags.h"
#include "generate/generation.h"

namespace treadle {
namespace {

class TokenizeCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    text_.declare(flags);
    flags.toggle("--no-bos", no_bos_, "Leave out the BOS that the tokenizer would add");
  }

  void run(Invocation& invocation) override {
    require(model_.path || model_.tokenizer, "give a model with -m, or a tokenizer with --tokenizer");
    require(text_.prompt || text_.file, "give the text with -p or -f");
    const std::string text = text_.read();
    const auto tokenizer = load();
    const bool with_bos = tokenizer->adds_bos() && !no_bos_;
    Results()
        .add("ids", with_bos ? encode_prompt(*tokenizer, text) : tokenizer->encode(text, Specials::kParse))
        .print(invocation.json);
  }

 private:
  std::shared_ptr<const Tokenizer> load() const {
    if (!model_.tokenizer) return load_model_tokenizer(*model_.path);
    return model_.tokenizer == "bytes" ? byte_tokenizer() : load_tokenizer_file(*model_.tokenizer);
  }

  ModelFlags model_;
  PromptFlags text_;
  bool no_bos_ = false;
};

}  // namespace

std::unique_ptr<Command> make_tokenize_command() { return std::make_unique<TokenizeCommand>(); }

}  // namespace treadle
