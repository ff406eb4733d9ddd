#include <fmt/format.h>

#include "cli/output.h"
#include "cli/shared_flags.h"
#include "formats/staged_folder.h"
#include "models/hugging_face.h"
#include "models/llama2c_model.h"

namespace treadle {
namespace {

DType parse_type(std::string_view name) {
  for (const DType dtype : {DType::kF32, DType::kBF16, DType::kF16}) {
    if (name == format_as(dtype)) return dtype;
  }
  fail("--type {} is not implemented; use f32, bf16 or f16", name);
}

// The encoding that all the weights have, or else f32, which loses nothing.
DType common_type(const Weights& weights) {
  const DType first = weights.begin()->second.type.dtype;
  for (const auto& [name, tensor] : weights) {
    if (tensor.type.dtype != first) return DType::kF32;
  }
  return is_quantized(first) ? DType::kF32 : first;
}

class ExportCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    flags.text("-o,--output", "PATH", output_, "A Hugging Face folder, or a .bin file for llama2.c").required = true;
    flags.add({"--type", "NAME", "f32, bf16 or f16. Default: the model's own, or f32 for llama2.c", Flag::Values::kOne,
               [this](const std::string& name) { type_ = parse_type(name); }});
  }

  void run(Invocation& invocation) override {
    require(output_.extension() != ".gguf", "writing GGUF is not implemented; export to a folder or a .bin file");
    invocation.require_writable(output_);
    const Model model = model_.load();
    const bool raw = output_.extension() == ".bin";
    const DType type = type_.value_or(raw ? DType::kF32 : common_type(model.weights));
    require(!raw || type == DType::kF32, "llama2.c's format holds only --type f32");

    std::string tokenizer_problem = model.tokenizer_problem;
    const StagedFolder staged(raw ? absolute(output_).parent_path() : output_);
    if (raw) {
      if (model.tokenizer) tokenizer_problem = stage_llama2c_tokenizer(invocation, *model.tokenizer, staged.path());
      require(!exists(staged.path() / output_.filename()), "{} is the tokenizer's name", output_.string());
      save_llama2c(model, staged.path() / output_.filename());
    } else {
      save_hugging_face(model, staged.path(), type);
    }
    staged.commit();
    if (!tokenizer_problem.empty()) remark("warning: the export has no tokenizer: " + tokenizer_problem);
    Results().add("output", output_.string()).add("type", std::string(format_as(type))).print(invocation.json);
  }

 private:
  // Returns why it could not, if so.
  std::string stage_llama2c_tokenizer(const Invocation& invocation, const Tokenizer& tokenizer,
                                      const Path& stage) const {
    const Path staged = stage / kLlama2cTokenizerFile;
    try {
      tokenizer.save_llama2c(staged);
    } catch (const Error& error) {
      return fmt::format("{}; run it with --tokenizer {}", error.what(),
                         model_.tokenizer.value_or(*model_.path).string());
    }
    const Path destination = output_.parent_path() / kLlama2cTokenizerFile;
    if (!is_regular_file(destination) || read_file(destination) != read_file(staged)) {
      invocation.require_writable(destination);
    }
    return {};
  }

  ModelFlags model_;
  Path output_;
  std::optional<DType> type_;
};

}  // namespace

std::unique_ptr<Command> make_export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace treadle
