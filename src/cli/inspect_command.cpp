#include <fmt/format.h>

#include <cmath>
#include <set>

#include "cli/output.h"
#include "cli/shared_flags.h"
#include "core/units.h"
#include "generate/budget.h"
#include "models/adapter.h"
#include "models/outline.h"
#include "text/tokenizer_rules.h"

namespace treadle {
namespace {

class InspectCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    flags.toggle("--tensors", list_tensors_, "Also list every tensor, as it is in the model's file");
  }

  void run(Invocation& invocation) override {
    const Model model = model_.load();
    const Architecture& architecture = *model.architecture;
    std::set<std::string> types;
    std::vector<Results> tensors;
    int64_t file_bytes = 0;
    for (const StoredTensor& stored : model.layout.tensors) {
      const TensorType type{stored.dtype, stored.shape};
      types.emplace(format_as(type.dtype));
      tensors.push_back(Results().add("name", stored.name).add("type", format_as(type)));
      file_bytes += type.bytes();
    }
    const Backend& backend = invocation.place(architecture, {});
    const int64_t context = choose_context(invocation, architecture, architecture.context_length());
    const Outline outline(architecture);
    const int64_t per_token = outline.cache_bytes_per_token(backend);
    const int64_t state_bytes = outline.state_bytes(backend);
    const int64_t parameters = (model.base ? *model.base->architecture : architecture).parameter_count();
    const double memory =
        static_cast<double>(context) * per_token + state_bytes + packed_bytes(backend, outline, model.weights);

    Results results;
    results.add("architecture", architecture.summary())
        .add("parameters", parameters)
        .add("active_parameters", parameters - std::lround(outline.idle_weights(1)))
        .add("vocabulary", architecture.vocab_size())
        .add("context", architecture.context_length(), outline.is_endless() ? "no limit" : "")
        .add("types", std::vector(types.begin(), types.end()))
        .add("tokenizer", model.tokenizer ? fmt::format("{} tokens", model.tokenizer->vocab_size())
                                          : "none: " + model.tokenizer_problem)
        .add("weight_bytes", file_bytes, format_bytes(file_bytes))
        .add("cache_bytes_per_token", per_token, format_bytes(per_token))
        .add("state_bytes", state_bytes, format_bytes(state_bytes))
        .add("memory_bytes", static_cast<int64_t>(memory),
             fmt::format("{} for the weights on {} and {}", format_bytes(memory), backend.id(),
                         outline.is_endless() ? "any context" : fmt::format("a context of {}", context)));
    if (model.tokenizer)
      results.add("chat_template", std::string(model.tokenizer->rules().chat_template ? "its own" : "none"));
    if (model.base) results.add("base", model.base->source).add("adapter", describe(model.adapter->tuning));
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
