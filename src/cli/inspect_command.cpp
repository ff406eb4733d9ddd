#include <fmt/format.h>

#include <set>

#include "cli/output.h"
#include "cli/shared_flags.h"
#include "core/units.h"
#include "generate/budget.h"

namespace treadle {
namespace {

class InspectCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    flags.toggle("--tensors", list_tensors_, "Also list every tensor, named as in the model's file");
  }

  void run(Invocation& invocation) override {
    const Model model = model_.load();
    const Architecture& architecture = *model.architecture;
    std::set<std::string> types;
    std::vector<Results> tensors;
    int64_t file_bytes = 0;
    for (const Parameter& parameter : architecture.parameters()) {
      const TensorType& type = model.weights.at(parameter.name).type;
      types.emplace(format_as(type.dtype));
      tensors.push_back(Results().add("name", model.layout(parameter).name).add("type", format_as(type)));
      file_bytes += type.bytes();
    }
    const Backend& backend = invocation.backend();
    const int64_t context = choose_context(invocation, architecture, architecture.context_length());
    const int64_t per_token = architecture.cache_bytes_per_token();
    const double memory =
        static_cast<double>(context) * per_token + architecture.parameter_count() * packed_weight_bytes(backend);

    Results results;
    results.add("architecture", architecture.summary())
        .add("parameters", architecture.parameter_count())
        .add("vocabulary", architecture.vocab_size())
        .add("context", architecture.context_length())
        .add("types", std::vector(types.begin(), types.end()))
        .add("tokenizer", model.tokenizer ? fmt::format("{} tokens", model.tokenizer->vocab_size())
                                          : "none: " + model.tokenizer_problem)
        .add("weight_bytes", file_bytes, format_bytes(file_bytes))
        .add("cache_bytes_per_token", per_token, format_bytes(per_token))
        .add("memory_bytes", static_cast<int64_t>(memory),
             fmt::format("{} for the weights in {} on {} and a context of {}", format_bytes(memory),
                         backend.precision(), backend.id(), context));
    if (list_tensors_) results.add("tensors", tensors);
    results.print(invocation.json);
  }

 private:
  ModelFlags model_;
  bool list_tensors_ = false;
};

}  // namespace

std::unique_ptr<Command> make_inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace treadle
