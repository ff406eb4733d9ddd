// Small models, and what training makes of them.
#pragma once

#include <nlohmann/json.hpp>

#include "models/tiny_model.h"
#include "train/trainer.h"

namespace treadle::test {

// `members` are those of config.json, besides its vocabulary.
inline Model model_with(const std::string& members) {
  const auto architecture = make_architecture(parse_json("{\"vocab_size\": 257, " + members + "}", "test"), "test");
  return {.architecture = architecture, .weights = random_weights(*architecture, 1)};
}

inline Model four_layer_llama(bool tied_head = false) {
  return model_with(fmt::format(R"("model_type": "llama", "hidden_size": 24, "intermediate_size": 40,
      "num_hidden_layers": 4, "num_attention_heads": 3, "tie_word_embeddings": {})",
                                tied_head));
}

inline constexpr int64_t kPassTokens = 48;

struct TrainedModel {
  StepResult last;
  std::map<std::string, std::vector<float>> state;
};

inline TrainedModel train_briefly(Backend& backend, const Model& model, TrainerOptions options, int steps,
                                  double rate) {
  options.pass_tokens = kPassTokens;
  Trainer trainer(backend, *model.architecture, options);
  trainer.parameters().start_from(model.weights, Random(0));
  const TokenBatch batch{random_tokens(45, 1), random_tokens(45, 2), {1, 37, 7}};
  TrainedModel trained;
  for (int step = 1; step <= steps; ++step) trained.last = trainer.step({&batch, 1}, step, rate);
  for (const auto& [name, tensor] : trainer.state()) trained.state[name] = backend.read(tensor);
  return trained;
}

// After one step of it, the moments are the gradients.
inline constexpr OptimizerOptions kPlainSgd = {.kind = OptimizerKind::kSgd, .weight_decay = 0, .clip = 0};

inline void expect_same_training(const TrainedModel& found, const TrainedModel& expected) {
  EXPECT_NEAR(found.last.loss, expected.last.loss, 1e-4);
  EXPECT_NEAR(found.last.gradient_norm, expected.last.gradient_norm, 1e-4 * expected.last.gradient_norm);
  for (const auto& [name, values] : expected.state) {
    EXPECT_THAT(found.state.at(name), testing::Pointwise(testing::FloatNear(2e-5F), values)) << name;
  }
}

}  // namespace treadle::test
