#include "models/tiny_configs.h"

namespace treadle::test {

std::vector<TinyConfig> tiny_configs() {
  constexpr bool kEndless = true;
  const std::string sizes = R"("hidden_size": 30, "intermediate_size": 41, "num_hidden_layers": 2,
                               "max_position_embeddings": 200,)";
  const std::string attention = sizes + R"("num_attention_heads": 3, "num_key_value_heads": 1, "head_dim": 14,)";
  const std::string experts = R"("num_experts": 5, "moe_intermediate_size": 11,)";
  const std::string rwkv = sizes + R"("decay_low_rank_dim": 5, "a_low_rank_dim": 7, "v_low_rank_dim": 3,
                                      "gate_low_rank_dim": 9,)";
  const std::string arwkv = rwkv + R"("model_type": "rwkv_hybrid", "head_size": 15,)";
  const auto kimi = [&](const std::string& layers, int taps, const std::string& mlps) {
    return sizes + mlps + R"("model_type": "kimi_linear", "num_attention_heads": 3, "num_key_value_heads": 3,
        "kv_lora_rank": 13, "qk_nope_head_dim": 7, "qk_rope_head_dim": 3, "v_head_dim": 5, "mla_use_nope": true,
        "linear_attn_config": {"num_heads": 3, "head_dim": 9, "short_conv_kernel_size": )" +
           std::to_string(taps) + ", " + layers + "}";
  };
  const std::string mixed = R"("kda_layers": [1], "full_attn_layers": [2])";
  const std::string only_kda = R"("kda_layers": [1, 2], "full_attn_layers": [])";
  const std::string only_latent = R"("kda_layers": [], "full_attn_layers": [1, 2])";
  const std::string dense = R"("first_k_dense_replace": 2,)";
  const std::string sparse = experts + R"("first_k_dense_replace": 0, "num_experts_per_token": 3,
                                          "num_shared_experts": 1, "routed_scaling_factor": 1.5,)";
  const std::string qwen35 = attention + R"("layer_types": ["linear_attention", "full_attention"],
      "linear_num_key_heads": 2, "linear_num_value_heads": 6, "linear_key_head_dim": 7, "linear_value_head_dim": 5,
      "linear_conv_kernel_dim": 3, "head_dim": 24, "rope_parameters": {"rope_theta": 1000, "partial_rotary_factor": 0.25},)";
  const std::string qwen35_moe =
      qwen35 + experts + R"("num_experts_per_tok": 2, "shared_expert_intermediate_size": 13,)";
  return {
      {"llama", attention + R"("model_type": "llama", "attention_bias": true, "mlp_bias": true)"},
      {"mistral", attention + R"("model_type": "mistral", "sliding_window": 20, "tie_word_embeddings": true)"},
      {"qwen2", attention + R"("model_type": "qwen2")"},
      {"qwen3", attention + R"("model_type": "qwen3")"},
      {"qwen3_moe", attention + experts + R"("model_type": "qwen3_moe", "num_experts_per_tok": 2)"},
      {"gemma2", attention + R"("model_type": "gemma2", "sliding_window": 21, "query_pre_attn_scalar": 9,
                                "attn_logit_softcapping": 4, "final_logit_softcapping": 6)"},
      {"transformer", attention + R"("model_type": "treadle_transformer", "norm_type": "layer_norm",
                                     "gated_mlp": false, "hidden_act": "relu2", "qk_norm": true)"},
      {"gpt2", R"("model_type": "gpt2", "n_embd": 33, "n_head": 3, "n_layer": 2, "n_positions": 200)"},
      {"mlp", R"("model_type": "treadle_mlp", "context": 5, "embedding_size": 7, "hidden_sizes": [19, 33])", kEndless},
      {"rwkv7", rwkv + R"("model_type": "rwkv7", "head_dim": 10)", kEndless},
      {"arwkv7_plain", arwkv + R"("wkv_has_gate": false, "wkv_has_group_norm": false)", kEndless},
      {"arwkv7_gate", arwkv + R"("wkv_has_gate": true, "wkv_has_group_norm": false)", kEndless},
      {"arwkv7_norm", arwkv + R"("wkv_has_gate": false, "wkv_has_group_norm": true)", kEndless},
      {"arwkv7_both", arwkv + R"("wkv_has_gate": true, "wkv_has_group_norm": true)", kEndless},
      {"kimi_dense", kimi(mixed, 4, dense)},
      {"kimi_sparse", kimi(mixed, 4, sparse)},
      {"kimi_only_attention", kimi(only_latent, 4, dense)},
      {"kimi_1_tap", kimi(only_kda, 1, dense), kEndless},
      {"kimi_2_taps", kimi(only_kda, 2, sparse), kEndless},
      {"kimi_7_taps", kimi(only_kda, 7, dense), kEndless},
      {"qwen3_5", qwen35 + R"("model_type": "qwen3_5_text")"},
      {"qwen3_5_moe", qwen35_moe + R"("model_type": "qwen3_5_moe_text")"},
  };
}

}  // namespace treadle::test
