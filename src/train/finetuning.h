// What fine-tuning trains, and its defaults. docs/finetuning.md explains them.
#pragma once

#include "generate/scorer.h"
#include "models/adapter.h"
#include "train/preparation.h"

namespace treadle {

enum class Method : uint8_t { kLora, kFull, kState };

template <>
struct Names<Method> {
  static constexpr std::string_view kKind = "method";
  static constexpr std::array<std::string_view, 3> kAll = {"lora", "full", "state"};
};

struct TuningRequest {
  std::optional<Method> method;  // The default is that of the model's adapter, or else LoRA.
  std::optional<int64_t> rank;
  std::optional<double> alpha;
  std::vector<std::string> targets;  // Endings of modules' names, such as "q_proj". None for all but the thin ones.
};

// Where fine-tuning begins. A model with an adapter goes on with it, unless all of it is tuned.
struct TuningStart {
  TuningStart(const Model& model, const TuningRequest& request);

  // Also trains these tokens' rows of the embedding and the head.
  void add_rows(std::vector<Token> tokens);

  Method method;
  std::shared_ptr<const Architecture> architecture;
  std::shared_ptr<const Model> frozen;  // As in a Recipe.
  Weights weights;                      // Of what is trained, as far as that has any.
};

// The length past which an example is cut, unless one is asked for.
int64_t default_example_limit(const Architecture& architecture);
// Sets what `request` leaves unset of the length, the sequences' length and the learning rate.
void choose_tuning_defaults(Request& request, Method method, int64_t data_tokens, int64_t longest_example);

// If the model always predicts a special token among the targets worse than a blind guess would, it has never learned
// that token, and changes inside the layers may not teach it. Then these are all the special tokens of the examples
// that were scored.
std::vector<Token> unlearned_tokens(Scorer& scorer, const Dataset& data, const Tokenizer& tokenizer);

}  // namespace treadle
