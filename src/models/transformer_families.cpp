#include <array>
#include <nlohmann/json.hpp>

#include "models/family.h"
#include "models/gpt2.h"
#include "models/llama.h"
#include "models/proportions.h"
#include "models/window_mlp.h"

namespace treadle {
namespace {

// `mlps` is how many MLPs' worth of parameters a layer has.
LlamaConfig transformer_sizes(const SizeRequest& size, Tying tying = Tying::kWhereLarge, int64_t mlps = 1,
                              int64_t position_rows = 0) {
  const auto head_dim = [](int64_t width) { return width < 256 ? 32 : 64; };
  const auto layer = [=](int64_t width) { return width * (4 * width + 3 * mlps * usual_gated_width(width) + 2); };
  const auto [width, layers, tied_head] = proportions_for(size, {head_dim, layer, tying, position_rows});
  const int64_t heads = width / head_dim(width);
  return {.vocab_size = size.vocab_size,
          .width = width,
          .hidden_width = usual_gated_width(width),
          .layers = layers,
          .context_length = size.context_length,
          .attention = {.heads = heads, .kv_heads = heads},
          .tied_head = tied_head};
}

// A plain Llama's keys under another type, with the head size spelled out, since its default differs among them.
Json sized_decoder(std::string_view model_type, const LlamaConfig& sizes, const Json& own_keys) {
  Json json = plain_llama_config(sizes);
  json["model_type"] = model_type;
  json["head_dim"] = sizes.width / sizes.attention.heads;
  json.update(own_keys);
  return json;
}

Json sized_llama(const SizeRequest& size) { return plain_llama_config(transformer_sizes(size)); }

Json sized_qwen2(const SizeRequest& size) {
  return sized_decoder("qwen2", transformer_sizes(size), {{"rms_norm_eps", 1e-6}});
}

Json sized_qwen3(const SizeRequest& size) {
  return sized_decoder("qwen3", transformer_sizes(size), {{"rms_norm_eps", 1e-6}});
}

// The chosen experts together are as wide as a dense MLP.
Json sized_qwen3_moe(const SizeRequest& size) {
  constexpr int64_t kExperts = 8;
  constexpr int64_t kChosen = 2;
  const LlamaConfig sizes = transformer_sizes(size, Tying::kWhereLarge, kExperts / kChosen);
  return sized_decoder("qwen3_moe", sizes,
                       {{"rms_norm_eps", 1e-6},
                        {"num_experts", kExperts},
                        {"num_experts_per_tok", kChosen},
                        {"moe_intermediate_size", sizes.hidden_width / kChosen},
                        {"norm_topk_prob", true}});
}

Json sized_gemma2(const SizeRequest& size) {
  const LlamaConfig sizes = transformer_sizes(size, Tying::kAlways);
  return sized_decoder("gemma2", sizes,
                       {{"rms_norm_eps", 1e-6},
                        {"hidden_act", "gelu_pytorch_tanh"},
                        {"hidden_activation", "gelu_pytorch_tanh"},
                        {"query_pre_attn_scalar", sizes.width / sizes.attention.heads},
                        {"sliding_window", 4096},
                        {"attn_logit_softcapping", 50.0},
                        {"final_logit_softcapping", 30.0},
                        {"pad_token_id", nullptr}});
}

// In these two, an MLP with no gate and 4 times the width has as many parameters as the gated one with 8/3.
Json sized_own_transformer(const SizeRequest& size) {
  const LlamaConfig sizes = transformer_sizes(size);
  return sized_decoder("treadle_transformer", sizes,
                       {{"intermediate_size", 4 * sizes.width},
                        {"hidden_act", "relu2"},
                        {"gated_mlp", false},
                        {"norm_type", "rms_norm"},
                        {"qk_norm", true},
                        {"attention_bias", false},
                        {"mlp_bias", false}});
}

Json sized_gpt2(const SizeRequest& size) {
  const LlamaConfig sizes = transformer_sizes(size, Tying::kAlways, 1, size.context_length);
  return {{"model_type", "gpt2"},
          {"vocab_size", sizes.vocab_size},
          {"n_positions", sizes.context_length},
          {"n_embd", sizes.width},
          {"n_layer", sizes.layers},
          {"n_head", sizes.attention.heads},
          {"activation_function", "gelu_new"},
          {"attn_pdrop", 0.0},
          {"embd_pdrop", 0.0},
          {"resid_pdrop", 0.0}};
}

}  // namespace

std::span<const Family> transformer_families() {
  static constexpr std::array kFamilies = {
      Family{"llama", make_llama, "llama", sized_llama},
      Family{"mistral", make_llama},
      Family{"qwen2", make_from_config<Decoder>, "qwen2", sized_qwen2},
      Family{"qwen3", make_from_config<Decoder>, "qwen3", sized_qwen3},
      Family{"qwen3_moe", make_from_config<Decoder>, "qwen3_moe", sized_qwen3_moe},
      Family{"gemma2", make_from_config<Decoder>, "gemma2", sized_gemma2},
      Family{"treadle_transformer", make_from_config<Decoder>, "transformer", sized_own_transformer},
      Family{"gpt2", make_from_config<Gpt2>, "gpt2", sized_gpt2},
      Family{WindowMlp::kModelType, make_from_config<WindowMlp>, "mlp", window_mlp_for_size},
  };
  return kFamilies;
}

}  // namespace treadle
