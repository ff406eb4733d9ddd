#include <fmt/format.h>

#include <chrono>
#include <future>

#include "chat/modelfile.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/shared_flags.h"
#include "formats/staged_folder.h"
#include "models/gguf_adapter.h"
#include "models/gguf_model.h"
#include "models/hub_model.h"
#include "models/hugging_face.h"
#include "models/llama2c_model.h"
#include "models/peft.h"
#include "models/tuned_state.h"
#include "text/tokenizer_files.h"
#include "train/probe.h"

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
    flags.toggle("--adapter", adapter_only_,
                 "Write the adapter alone, unmerged: as a PEFT folder, a .gguf, or a state's .pth");
    flags.toggle("--ollama", for_ollama_, "Also write a Modelfile beside a .gguf file");
  }

  void run(Invocation& invocation) override {
    invocation.require_writable(output_);
    const Path ending = output_.extension();
    require(!for_ollama_ || ending == ".gguf", "--ollama needs an output that ends in .gguf");
    if (for_ollama_) invocation.require_writable(modelfile_path());
    require(is_directory(output_) || ((ending != ".pth" || adapter_only_) && ending != ".pt" &&
                                      ending != ".safetensors" && ending != ".GGUF"),
            "{} would be a folder; end the name in .gguf or .bin for a single file", output_.string());
    require(adapter_only_ || !exists(output_ / kAdapterConfigFile),
            "{} holds an adapter; give the model a folder of its own", output_.string());
    const Model model = model_.load();
    std::error_code missing;
    require(!model.base || !equivalent(Path(model.base->source), output_, missing),
            "{} is the adapter's base; choose another output", output_.string());
    require(model.tokenizer || ending != ".gguf" || !replaces_source(),
            "replacing {} would lose any vocabulary that it has: {}", output_.string(), model.tokenizer_problem);
    const std::optional<TokenBatch> probe = adapter_only_ ? std::nullopt : find_probe(model);
    const std::string for_ollama = for_ollama_ ? modelfile_for(model) : "";
    const std::optional<std::string> loose_template =
        adapter_only_ && ending == ".gguf" ? changed_template(model) : std::nullopt;
    if (loose_template) invocation.require_writable(template_path());
    // Small changes to a quantized weight would round back to where it was, and bf16 is too coarse for them too.
    const Outcome outcome = adapter_only_ ? export_adapter(model)
                            : ending == ".gguf"
                                ? export_gguf(invocation, merged(model, mix_ != nullptr ? DType::kF32 : DType::kF16))
                                : export_floats(invocation, merged(model));
    if (!outcome.tokenizer_problem.empty())
      remark("warning: the export has no tokenizer: " + outcome.tokenizer_problem);
    Results results;
    results.add("output", output_.string()).add("type", std::string(outcome.type));
    if (for_ollama_) {
      write_file(modelfile_path(), for_ollama);
      const std::string path = modelfile_path().string();
      results.add("modelfile", path, fmt::format("{}; next: ollama create NAME -f {}", path, shell_word(path)));
    }
    if (loose_template) {
      write_file(template_path(), *loose_template);
      results.add("chat_template", template_path().string());
      remark(
          fmt::format("The adapter was tuned with another chat template than its base's. Give that too: "
                      "--chat-template {0} here, or --jinja --chat-template-file {0} in llama.cpp",
                      shell_word(template_path())));
    }
    if (probe) compare_losses(invocation, model, *probe, results);
    results.print(invocation.json);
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

  Path modelfile_path() const { return output_.parent_path() / "Modelfile"; }

  Path template_path() const { return Path(output_).replace_extension(".jinja"); }

  // A file of LoRA has no place for it.
  static std::optional<std::string> changed_template(const Model& model) {
    if (!model.base || !model.tokenizer) return {};
    const std::optional<std::string>& own = model.tokenizer->rules().chat_template;
    return model.base->tokenizer && model.base->tokenizer->rules().chat_template == own ? std::nullopt : own;
  }

  std::string modelfile_for(const Model& model) const {
    const Tokenizer& tokenizer = model.require_tokenizer();
    const Path written = "." / output_.filename();
    const Path base = model.base && adapter_only_ ? locate_model(model.base->source, ModelPart::kAll) : Path();
    require(base.empty() || base.extension() == ".gguf",
            "Ollama needs the adapter's base as a GGUF file; export {} to one and give it with -m, and the adapter "
            "with --lora",
            base.string());
    return modelfile(base.empty() ? written : base, base.empty() ? Path() : written, ChatFormat(model.tokenizer),
                     tokenizer, model.end_tokens);
  }

  std::optional<TokenBatch> find_probe(const Model& model) const {
    const Path run = model_.adapters.empty() ? model_.path.value_or("") : model_.adapters.back().path;
    return load_probe(run, model.architecture->vocab_size());
  }

  // On a little of the data that the run held out.
  void compare_losses(const Invocation& invocation, const Model& model, const TokenBatch& probe,
                      Results& results) const {
    const auto loss_of = [&](const Model& one) {
      show_progress("scoring the export");
      Invocation own;  // So that one model's memory is free for the next.
      own.device = invocation.device;
      const auto score = [&](Backend& backend) {
        Scorer scorer(backend, *one.architecture, bind_weights(one.weights));
        return probe_loss(scorer, probe);
      };
      return score(own.place(*one.architecture, {score}));
    };
    try {
      const std::optional<double> base = model.base ? std::optional(loss_of(*model.base)) : std::nullopt;
      const double before = loss_of(model);
      const double after = loss_of(load_model(output_));
      show_progress("");
      if (base) results.add("base_loss", *base);
      results.add("loss_before", before).add("loss_after", after);
      if (base && *base > before && after - before > (*base - before) / 4) {
        remark("warning: rounding lost over a quarter of what the tuning gained; choose a finer --type, or none");
      }
    } catch (const Error& error) {
      remark(fmt::format("warning: the export is written, but could not be scored: {}", error.what()));
    }
  }

  Outcome export_adapter(const Model& model) const {
    require(model.adapter != nullptr, "--adapter needs a model that has one: a run of finetune, or -m with --lora");
    const Path ending = output_.extension();
    const DType type = mix_ != nullptr ? mix_->usual : DType::kF32;
    require(type == DType::kF32 || (ending == ".gguf" && !is_quantized(type)),
            "an adapter's --type is f32, or in a .gguf file also f16 or bf16");
    require(ending != ".bin", "llama2.c has no adapters; leave out --adapter, and it is merged into the model");
    require(!exists(output_ / kConfigFile), "{} holds a whole model; give the adapter a folder of its own",
            output_.string());
    const bool is_file = ending == ".gguf" || ending == ".pth";
    const StagedFolder staged(is_file ? absolute(output_).parent_path() : output_);
    const Path file = staged.path() / output_.filename();
    if (ending == ".gguf") save_gguf_lora(model, file, type);
    if (ending == ".pth") save_tuned_state(model, file);
    if (!is_file) save_adapter_folder(model, staged.path());
    const std::vector<Path> stale = is_file ? std::vector<Path>() : stale_files(output_, staged);
    staged.commit();
    for (const Path& old : stale) std::filesystem::remove(old);
    return {format_as(type)};
  }

  Outcome export_gguf(const Invocation& invocation, const Model& model) const {
    const StagedFolder staged(absolute(output_).parent_path());
    write_unless_interrupted(staged,
                             [&] { save_gguf(model, staged.path() / output_.filename(), mix_, invocation.threads()); });
    staged.commit();
    return {mix_ != nullptr        ? mix_->name
            : model.source.empty() ? "unchanged, but for merged weights in f16 or f32"
                                   : "unchanged",
            model.tokenizer_problem};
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
  bool adapter_only_ = false;
  bool for_ollama_ = false;
};

}  // namespace

std::unique_ptr<Command> make_export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace treadle
