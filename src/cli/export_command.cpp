#include <fmt/format.h>

#include <chrono>
#include <future>

#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/shared_flags.h"
#include "formats/staged_folder.h"
#include "models/gguf_model.h"
#include "models/hugging_face.h"
#include "models/llama2c_model.h"
#include "text/tokenizer_files.h"

namespace treadle {
namespace {

// The floating-point encoding that all the weights have, or else f32, which loses nothing.
DType common_type(const Weights& weights) {
  const DType first = weights.begin()->second.type.dtype;
  for (const auto& [name, tensor] : weights) {
    if (tensor.type.dtype != first) return DType::kF32;
  }
  return is_quantized(first) ? DType::kF32 : first;
}

// Writing may take minutes and gigabytes, so Ctrl-C removes what there is of it and ends the process at once.
void write_unless_interrupted(const StagedFolder& staged, const std::function<void()>& write) {
  catch_interrupts();
  std::future<void> written = std::async(std::launch::async, write);
  while (written.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    if (interrupt_signal() == 0) continue;
    std::error_code ignored;
    std::filesystem::remove_all(staged.path(), ignored);
    std::_Exit(128 + interrupt_signal());
  }
  written.get();
}

// What an earlier model left in `folder`, and would be read as a part of the staged one.
std::vector<Path> stale_files(const Path& folder, const StagedFolder& staged) {
  std::vector<Path> stale;
  for (const std::string_view name :
       {kGenerationConfigFile, kTokenizerFile, kSentencePieceFile, kTiktokenFile, kWorldFile, kTokenizerConfigFile,
        kChatTemplateFile, kJsonTemplateFile, kToolTemplateFile}) {
    if (!exists(staged.path() / name)) stale.push_back(folder / name);
  }
  return stale;
}

class ExportCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    flags.text("-o,--output", "PATH", output_, "A Hugging Face folder, a .gguf file, or a .bin file for llama2.c")
        .required = true;
    flags.add({"--type", "NAME", "f32, bf16, f16, or for GGUF q8_0, q6_k, q4_k_m and others. Default: the model's own",
               Flag::Values::kOne, [this](const std::string& name) { mix_ = &find_gguf_mix(name); }});
  }

  void run(Invocation& invocation) override {
    invocation.require_writable(output_);
    const Path ending = output_.extension();
    require(
        is_directory(output_) || (ending != ".pth" && ending != ".pt" && ending != ".safetensors" && ending != ".GGUF"),
        "{} would be a folder; end the name in .gguf or .bin for a single file", output_.string());
    const Model model = model_.load();
    require(model.tokenizer || ending != ".gguf" || !replaces_source(),
            "replacing {} would lose any vocabulary that it has: {}", output_.string(), model.tokenizer_problem);
    const Outcome outcome =
        output_.extension() == ".gguf" ? export_gguf(invocation, model) : export_floats(invocation, model);
    if (!outcome.tokenizer_problem.empty())
      remark("warning: the export has no tokenizer: " + outcome.tokenizer_problem);
    Results().add("output", output_.string()).add("type", std::string(outcome.type)).print(invocation.json);
  }

 private:
  struct Outcome {
    std::string_view type;
    std::string tokenizer_problem;
  };

  bool replaces_source() const {
    std::error_code missing;
    return equivalent(Path(*model_.path), output_, missing);
  }

  Outcome export_gguf(const Invocation& invocation, const Model& model) const {
    const StagedFolder staged(absolute(output_).parent_path());
    write_unless_interrupted(staged,
                             [&] { save_gguf(model, staged.path() / output_.filename(), mix_, invocation.threads()); });
    staged.commit();
    return {mix_ != nullptr ? mix_->name : "unchanged", model.tokenizer_problem};
  }

  Outcome export_floats(const Invocation& invocation, const Model& model) const {
    const bool raw = output_.extension() == ".bin";
    const DType type = mix_ != nullptr ? mix_->usual : raw ? DType::kF32 : common_type(model.weights);
    if (is_quantized(type)) fail("--type {} needs an output that ends in .gguf", mix_->name);
    require(!raw || type == DType::kF32, "llama2.c's format holds only --type f32");

    std::string tokenizer_problem = model.tokenizer_problem;
    const StagedFolder staged(raw ? absolute(output_).parent_path() : output_);
    if (raw) {
      if (model.tokenizer) tokenizer_problem = stage_llama2c_tokenizer(invocation, *model.tokenizer, staged.path());
      require(!exists(staged.path() / output_.filename()), "{} is the tokenizer's name", output_.string());
      write_unless_interrupted(staged, [&] { save_llama2c(model, staged.path() / output_.filename()); });
    } else {
      write_unless_interrupted(staged, [&] { save_hugging_face(model, staged.path(), type); });
    }
    const std::vector<Path> stale = raw || replaces_source() ? std::vector<Path>() : stale_files(output_, staged);
    staged.commit();
    for (const Path& file : stale) std::filesystem::remove(file);
    return {format_as(type), tokenizer_problem};
  }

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
  const GgufMix* mix_ = nullptr;
};

}  // namespace

std::unique_ptr<Command> make_export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace treadle
