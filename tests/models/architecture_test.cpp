#include <nlohmann/json.hpp>

#include "backends/reference/reference_backend.h"
#include "models/llama.h"
#include "models/outline.h"
#include "models/tiny_model.h"

namespace treadle::test {

std::shared_ptr<const Architecture> tiny_architecture(const std::string& changes) {
  Json config = plain_llama_config({.vocab_size = 257,
                                    .width = 24,
                                    .hidden_width = 40,
                                    .layers = 2,
                                    .context_length = 256,
                                    .attention = {.heads = 4, .kv_heads = 2}});
  config.update(parse_json("{" + changes + "}", "the changes"));
  return make_architecture(config, "tiny.json");
}

namespace {

TEST(Architecture, CountsItsParametersAndItsCache) {
  constexpr int64_t kLayer = 2 * 24 * 24 + 2 * 12 * 24 + 3 * 40 * 24 + 2 * 24;
  EXPECT_EQ(tiny_architecture()->parameter_count(), 2 * 257 * 24 + 2 * kLayer + 24);
  EXPECT_EQ(tiny_architecture(R"("tie_word_embeddings": true)")->parameter_count(), 257 * 24 + 2 * kLayer + 24);
  EXPECT_EQ(Outline(*tiny_architecture()).cache_bytes_per_token(*make_reference_backend()), 2 * 2 * 12 * 4);
  EXPECT_EQ(tiny_architecture()->summary(), "llama, 2 layers of width 24, 4 heads in 2 groups");
}

TEST(Architecture, RefusesByNameWhatIsImpossibleOrNotImplemented) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("model_type": "mamba")", "tiny.json: model_type \"mamba\""},
      {R"("model_type": 7)", "model_type is 7"},
      {R"("hidden_size": null)", "hidden_size is missing"},
      {R"("hidden_size": 0)", "hidden_size is 0"},
      {R"("hidden_size": 25)", "not a multiple of num_attention_heads"},
      {R"("vocab_size": -1)", "vocab_size is -1"},
      {R"("vocab_size": "257")", "vocab_size is \"257\""},
      {R"("vocab_size": 18446744073709551615)", "vocab_size"},
      {R"("intermediate_size": 2.5)", "intermediate_size"},
      {R"("num_hidden_layers": 1000000)", "num_hidden_layers"},
      {R"("num_key_value_heads": 3)", "num_key_value_heads"},
      {R"("head_dim": 7)", "head_dim"},
      {R"("head_dim": 16777216)", "head_dim"},
      {R"("hidden_size": 16777216, "intermediate_size": 16777216)", "trillion"},
      {R"("rms_norm_eps": -1)", "rms_norm_eps"},
      {R"("mlp_bias": "no")", "mlp_bias"},
      {R"("hidden_act": "mish")", "hidden_act \"mish\""},
      {R"("norm_type": "layer_norm")", "treadle_transformer"},
      {R"("model_type": "treadle_transformer", "norm_type": "batch")", "norm_type"},
      {R"("model_type": "qwen2", "layer_types": ["full_attention"])", "layer_types has 1"},
      {R"("model_type": "qwen2", "layer_types": ["full_attention", "linear_attention"])", "linear_attention"},
      {R"("model_type": "qwen3", "layer_types": ["full_attention", "sliding_attention"])", "use_sliding_window"},
      {R"("model_type": "qwen3_moe", "num_experts": 4)", "num_experts_per_tok 8"},
      {R"("model_type": "qwen3_moe", "mlp_only_layers": 1)", "mlp_only_layers"},
      {R"("model_type": "gemma2", "use_bidirectional_attention": true)", "use_bidirectional_attention"},
      {R"("model_type": "gemma2", "final_logit_softcapping": 0)", "final_logit_softcapping"},
      {R"("model_type": "gpt2", "add_cross_attention": true)", "add_cross_attention"},
      {R"("model_type": "gpt2", "hidden_size": 25)", "n_head"},
      {R"("model_type": "treadle_mlp", "context": 3, "embedding_size": 5)", "hidden_sizes is missing"},
      {R"("model_type": "treadle_mlp", "context": 3, "embedding_size": 5, "hidden_sizes": [7, 0])", "hidden_sizes"},
      {R"("model_type": "treadle_mlp", "context": 3, "embedding_size": 5, "hidden_sizes": [], "loss": "l1")", "loss"},
      {R"("sliding_window": 16)", "sliding_window"},
      {R"("model_type": "mistral", "attention_bias": true)", "attention_bias"},
      {R"("quantization_config": {"bits": 4})", "quantization_config"},
      {R"("partial_rotary_factor": 0.5)", "partial_rotary_factor"},
      {R"("rope_scaling": 2)", "rope_scaling"},
      {R"("rope_scaling": {"type": "dynamic", "factor": 2})", "dynamic"},
      {R"("rope_parameters": {"rope_type": "linear"})", "rope_parameters.factor is missing"},
  };
  for (const auto& [changes, message] : cases) EXPECT_THAT([&] { tiny_architecture(changes); }, FailsWith(message));
  EXPECT_THAT([] { make_architecture(Json::array(), "list.json"); }, FailsWith("not a JSON object"));
}

TEST(ConfigForSize, GivesTheUsualProportions) {
  const auto summary = [](int64_t parameters, int64_t vocab_size) {
    return make_architecture(config_for_size("llama", {parameters, vocab_size, 256}), "the size")->summary();
  };
  EXPECT_EQ(summary(850'000, 257), "llama, 4 layers of width 128, 4 heads");
  EXPECT_EQ(summary(110'000'000, 32000), "llama, 12 layers of width 768, 12 heads");
  EXPECT_THAT([] { config_for_size("lstm", {1000, 257, 256}); }, FailsWith("--arch \"lstm\""));
}

TEST(ConfigForSize, ComesNearAnySize) {
  for (const int64_t vocab_size : {257, 4096, 50257}) {
    for (int64_t size = 500 * vocab_size; size < 10'000'000'000; size = size * 17 / 10) {
      const Json config = config_for_size("llama", {size, vocab_size, 256});
      EXPECT_NEAR(make_architecture(config, "the size")->parameter_count(), size, 0.15 * size) << config;
    }
  }
}

TEST(ConfigForSize, ComesNearForEveryTransformerAndTheMlp) {
  for (const char* name : {"qwen2", "qwen3", "qwen3_moe", "gemma2", "gpt2", "transformer", "mlp"}) {
    for (const int64_t size : {500'000, 10'000'000, 1'000'000'000}) {
      const Json config = config_for_size(name, {size, 1000, 256});
      EXPECT_NEAR(make_architecture(config, "the size")->parameter_count(), size, 0.15 * size) << config;
    }
  }
}

}  // namespace
}  // namespace treadle::test
