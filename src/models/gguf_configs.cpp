#include "models/gguf_configs.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace treadle {
namespace {

// A size that both formats state.
struct SizeKey {
  const char* config;
  std::string_view gguf;
};

void copy_sizes(const GgufHeader& header, Json& config, std::initializer_list<SizeKey> sizes) {
  for (const SizeKey& size : sizes) config[size.config] = header.keys.size(size.gguf);
}

void refuse_other_models_keys(const ConfigReader& keys) {
  keys.refuse("attention.causal", "true");
  keys.refuse("attention.sliding_window_pattern", "2");
  keys.refuse("rope.freq_base_swa");
  for (const char* key : {"attention.max_alibi_bias", "attention.clamp_kqv", "attention.scale", "logit_scale",
                          "embedding_scale", "residual_scale", "rescale_every_n_layers"}) {
    keys.refuse(key, "0");
  }
}

Json vocabulary_config(const GgufHeader& header) {
  refuse_other_models_keys(header.keys);
  const auto table = header.tensors.find("token_embd.weight");
  require(table != header.tensors.end(), "it lacks the tensor token_embd.weight");
  return {{"vocab_size", table->second.type.rows()},
          {"tie_word_embeddings", !header.tensors.contains("output.weight")}};
}

Json stack_config(const GgufHeader& header) {
  Json config = vocabulary_config(header);
  config["num_hidden_layers"] = header.layers();
  copy_sizes(header, config, {{"hidden_size", "embedding_length"}, {"max_position_embeddings", "context_length"}});
  // A model whose layers all have experts need not state it.
  if (header.keys.count("feed_forward_length", 0) > 0) {
    copy_sizes(header, config, {{"intermediate_size", "feed_forward_length"}});
  }
  return config;
}

Json rms_stack_config(const GgufHeader& header) {
  Json config = stack_config(header);
  config["rms_norm_eps"] = header.keys.number("attention.layer_norm_rms_epsilon");
  return config;
}

Json stated_rope_scaling(const ConfigReader& keys) {
  keys.refuse("rope.scaling.attn_factor", "1");
  for (const char* key : {"rope.scaling.alpha", "rope.scaling.yarn_log_multiplier", "rope.scaling.yarn_ext_factor"}) {
    keys.refuse(key);
  }
  const double factor = keys.number("rope.scaling.factor", keys.number("rope.scale_linear", 1));
  const size_t type = keys.choice("rope.scaling.type", {"none", "linear", "yarn"}, "linear");
  if (type == 0 || factor == 1) return nullptr;
  if (type == 1) return {{"rope_type", "linear"}, {"factor", factor}};
  Json yarn = {{"rope_type", "yarn"},
               {"factor", factor},
               {"original_max_position_embeddings",
                keys.size("rope.scaling.original_context_length", keys.size("context_length"))},
               {"beta_fast", keys.number("rope.scaling.yarn_beta_fast", 32)},
               {"beta_slow", keys.number("rope.scaling.yarn_beta_slow", 1)}};
  if (keys.has("rope.scaling.yarn_attn_factor"))
    yarn["attention_factor"] = keys.number("rope.scaling.yarn_attn_factor");
  return yarn;
}

// Llama 3's scaling arrives as a divisor for each frequency, which transformers can express as LongRoPE.
Json rope_scaling_of(const GgufHeader& header) {
  Json stated = stated_rope_scaling(header.keys);
  const auto divisors = header.tensors.find(kGgufRopeDivisors);
  if (divisors == header.tensors.end()) return stated;
  require(stated.is_null(), "{} together with rope.scaling.factor is not implemented", kGgufRopeDivisors);
  require(divisors->second.type.size() == header.head_dim() / 2, "{} is {}, but a head has {} frequencies",
          kGgufRopeDivisors, format_as(divisors->second.type), header.head_dim() / 2);
  const std::vector<float> factors = divisors->second.to_floats();
  require(std::ranges::all_of(factors, [](float factor) { return std::isfinite(factor) && factor > 0; }),
          "{} has a value that is not a positive number", kGgufRopeDivisors);
  return {{"rope_type", "longrope"}, {"short_factor", factors},
          {"long_factor", factors},  {"factor", 1.0},
          {"attention_factor", 1.0}, {"original_max_position_embeddings", header.keys.size("context_length")}};
}

Json attention_config(const GgufHeader& header) {
  const ConfigReader& keys = header.keys;
  Json config = rms_stack_config(header);
  const int64_t heads = keys.size("attention.head_count");
  config.update({{"num_attention_heads", heads},
                 {"num_key_value_heads", keys.size("attention.head_count_kv", heads)},
                 {"head_dim", header.head_dim()},
                 {"rope_theta", keys.number("rope.freq_base", 10000)},
                 {"rope_scaling", rope_scaling_of(header)}});
  return config;
}

Json decoder_config(const GgufHeader& header) {
  header.keys.refuse("rope.dimension_count", std::to_string(header.head_dim()));
  Json config = attention_config(header);
  config["attention_bias"] = header.tensors.contains("blk.0.attn_output.bias");
  return config;
}

void copy_expert_sizes(const GgufHeader& header, Json& config, const char* chosen_key) {
  for (const char* key : {"expert_group_count", "expert_group_used_count"}) {
    if (header.keys.count(key, 0) > 0) header.keys.refuse(key, "1");
  }
  copy_sizes(header, config,
             {{"num_experts", "expert_count"},
              {chosen_key, "expert_used_count"},
              {"moe_intermediate_size", "expert_feed_forward_length"}});
}

void copy_time_mix_ranks(const GgufHeader& header, Json& config) {
  for (const SizeKey& rank : {SizeKey{"decay_low_rank_dim", "attention.decay_lora_rank"},
                              {"a_low_rank_dim", "attention.iclr_lora_rank"},
                              {"v_low_rank_dim", "attention.value_residual_mix_lora_rank"},
                              {"gate_low_rank_dim", "attention.gate_lora_rank"}}) {
    if (header.keys.count(rank.gguf, 0) > 0) copy_sizes(header, config, {rank});
  }
}

Json kda_config(const GgufHeader& header) {
  Json linear = {{"kda_layers", Json::array()}, {"full_attn_layers", Json::array()}};
  copy_sizes(header, linear,
             {{"num_heads", "attention.head_count"},
              {"head_dim", "kda.head_dim"},
              {"short_conv_kernel_size", "ssm.conv_kernel"}});
  const std::vector<int64_t> kv_heads = header.keys.numbers("attention.head_count_kv", 0);
  require(std::ssize(kv_heads) == header.keys.size("block_count"),
          "attention.head_count_kv must have an entry for each block");
  for (int64_t layer = 0; layer < header.layers(); ++layer) {
    linear[kv_heads[layer] == 0 ? "kda_layers" : "full_attn_layers"].push_back(layer + 1);
  }
  return linear;
}

}  // namespace

int64_t GgufHeader::head_dim() const {
  return keys.size("attention.key_length", keys.size("embedding_length") / keys.size("attention.head_count"));
}

int64_t GgufHeader::layers() const {
  const int64_t layers = keys.size("block_count", {}, 1024) - keys.count("nextn_predict_layers", 0);
  require(layers > 0, "nextn_predict_layers is not below block_count");
  return layers;
}

Json llama_from_gguf(const GgufHeader& header) {
  header.keys.refuse("expert_count", "0");
  Json config = decoder_config(header);
  config["mlp_bias"] = header.tensors.contains("blk.0.ffn_up.bias");
  return config;
}

Json qwen_from_gguf(const GgufHeader& header) { return decoder_config(header); }

Json qwen3_moe_from_gguf(const GgufHeader& header) {
  Json config = decoder_config(header);
  copy_expert_sizes(header, config, "num_experts_per_tok");
  config["norm_topk_prob"] = header.keys.flag("expert_weights_norm", true);
  config.emplace("intermediate_size", header.keys.size("expert_feed_forward_length"));
  return config;
}

Json gemma2_from_gguf(const GgufHeader& header) {
  const ConfigReader& keys = header.keys;
  Json config = decoder_config(header);
  const int64_t even_share = keys.size("embedding_length") / keys.size("attention.head_count");
  config.update({{"query_pre_attn_scalar", gemma2_score_scalar(header.layers(), even_share, header.head_dim())},
                 {"sliding_window", keys.size("attention.sliding_window", 4096)},
                 {"attn_logit_softcapping", keys.number("attn_logit_softcapping", 50)},
                 {"final_logit_softcapping", keys.number("final_logit_softcapping", 30)}});
  return config;
}

Json gpt2_from_gguf(const GgufHeader& header) {
  Json config = vocabulary_config(header);
  copy_sizes(header, config,
             {{"n_layer", "block_count"},
              {"n_embd", "embedding_length"},
              {"n_inner", "feed_forward_length"},
              {"n_head", "attention.head_count"},
              {"n_positions", "context_length"}});
  config["attn_pdrop"] = config["embd_pdrop"] = config["resid_pdrop"] = 0.0;
  config["layer_norm_epsilon"] = header.keys.number("attention.layer_norm_epsilon");
  return config;
}

Json rwkv7_from_gguf(const GgufHeader& header) {
  Json config = stack_config(header);
  copy_sizes(header, config, {{"head_dim", "wkv.head_size"}});
  copy_time_mix_ranks(header, config);
  config["norm_eps"] = header.keys.number("attention.layer_norm_epsilon");
  return config;
}

Json arwkv7_from_gguf(const GgufHeader& header) {
  Json config = rms_stack_config(header);
  copy_sizes(header, config, {{"head_size", "wkv.head_size"}});
  copy_time_mix_ranks(header, config);
  config["wkv_has_gate"] = header.tensors.contains("blk.0.time_mix_g1.weight");
  config["wkv_has_group_norm"] = header.tensors.contains("blk.0.time_mix_ln.weight");
  return config;
}

Json kimi_linear_from_gguf(const GgufHeader& header) {
  const ConfigReader& keys = header.keys;
  Json config = rms_stack_config(header);
  copy_sizes(header, config,
             {{"num_attention_heads", "attention.head_count"},
              {"kv_lora_rank", "attention.kv_lora_rank"},
              {"qk_rope_head_dim", "rope.dimension_count"},
              {"v_head_dim", "attention.value_length_mla"}});
  config["qk_nope_head_dim"] = keys.size("attention.key_length_mla") - keys.size("rope.dimension_count");
  if (keys.count("attention.q_lora_rank", 0) > 0)
    copy_sizes(header, config, {{"q_lora_rank", "attention.q_lora_rank"}});
  config["linear_attn_config"] = kda_config(header);
  const int64_t dense_layers = keys.count("leading_dense_block_count", 0);
  config["first_k_dense_replace"] = dense_layers;
  if (dense_layers >= header.layers()) return config;

  keys.refuse("expert_gating_func", "2");  // The sigmoid.
  copy_expert_sizes(header, config, "num_experts_per_token");
  config.update({{"num_shared_experts", keys.count("expert_shared_count", 0)},
                 {"routed_scaling_factor", keys.number("expert_weights_scale", 1)},
                 {"moe_renormalize", keys.flag("expert_weights_norm", true)}});
  return config;
}

Json qwen35_from_gguf(const GgufHeader& header) {
  const ConfigReader& keys = header.keys;
  Json config = attention_config(header);
  copy_sizes(header, config,
             {{"linear_num_key_heads", "ssm.group_count"},
              {"linear_num_value_heads", "ssm.time_step_rank"},
              {"linear_key_head_dim", "ssm.state_size"},
              {"linear_conv_kernel_dim", "ssm.conv_kernel"}});
  config["linear_value_head_dim"] = keys.size("ssm.inner_size") / keys.size("ssm.time_step_rank");
  config["full_attention_interval"] = keys.size("full_attention_interval", 4);
  // Readers multiply the share by the head size and round down.
  const auto turned = static_cast<double>(keys.size("rope.dimension_count"));
  const auto head_dim = static_cast<double>(header.head_dim());
  const double share = turned / head_dim;
  config["partial_rotary_factor"] = share * head_dim < turned ? std::nextafter(share, 2) : share;
  if (keys.count("expert_count", 0) > 0) {
    copy_expert_sizes(header, config, "num_experts_per_tok");
    copy_sizes(header, config, {{"shared_expert_intermediate_size", "expert_shared_feed_forward_length"}});
  }
  return config;
}

}  // namespace treadle
