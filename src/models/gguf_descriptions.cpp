#include "models/gguf_descriptions.h"

#include <algorithm>
#include <cmath>

#include "models/decoder.h"
#include "models/gguf_configs.h"
#include "models/gpt2.h"
#include "models/kimi_linear.h"
#include "models/qwen3_5.h"
#include "models/rwkv7.h"

namespace treadle {
namespace {

template <class Kind>
const Kind& as_kind(const Architecture& architecture) {
  return dynamic_cast<const Kind&>(architecture);
}

bool is_about(double value, double wanted) { return std::abs(value - wanted) <= 1e-6 * wanted; }

template <class Config>
GgufDescription describe_stack(const Config& config, int64_t layers, int64_t heads, const NormConfig& norm) {
  return {{{"vocab_size", config.vocab_size},
           {"context_length", config.context_length},
           {"embedding_length", config.width},
           {"feed_forward_length", config.hidden_width},
           {"block_count", layers},
           {"attention.head_count", heads},
           {norm.centred ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon", norm.epsilon}}};
}

void describe_heads(const SelfAttentionConfig& attention, Json& keys) {
  keys.update({{"attention.head_count_kv", attention.kv_heads},
               {"attention.key_length", attention.head_dim},
               {"attention.value_length", attention.head_dim}});
}

bool needs_divisors(const RopeConfig& rope) {
  return std::holds_alternative<Llama3Scaling>(rope.scaling) || std::holds_alternative<ListedScaling>(rope.scaling);
}

HostTensor rope_divisors(const RopeConfig& rope, int64_t turned) {
  const std::vector<float> scaled = rope_frequencies(rope, turned).to_floats();
  std::vector<float> divisors = rope_frequencies({.base = rope.base}, turned).to_floats();
  std::ranges::transform(divisors, scaled, divisors.begin(), std::divides());
  if (const auto* listed = std::get_if<ListedScaling>(&rope.scaling))
    std::ranges::copy(listed->factors, divisors.begin());
  return HostTensor::from_floats({turned / 2}, std::move(divisors));
}

void describe_rope(const RopeConfig& rope, int64_t turned, bool takes_divisors, GgufDescription& description) {
  Json& keys = description.keys;
  keys.update({{"rope.dimension_count", turned}, {"rope.freq_base", rope.base}});
  double magnitude = 1;
  if (needs_divisors(rope)) {
    require(takes_divisors, "it has the rope_types llama3 and longrope only for Llama");
    description.extra_tensors[kGgufRopeDivisors] = rope_divisors(rope, turned);
  } else if (const auto* yarn = std::get_if<YarnScaling>(&rope.scaling)) {
    require(yarn->low_turns == 1 && yarn->high_turns == 32 && yarn->whole_pairs && yarn->factor >= 1,
            "its YaRN has beta_slow 1, beta_fast 32, truncate and a factor of at least 1");
    magnitude = 1 + 0.1 * std::log(yarn->factor);
    keys.update({{"rope.scaling.type", "yarn"},
                 {"rope.scaling.factor", yarn->factor},
                 {"rope.scaling.original_context_length", std::llround(yarn->original_context)}});
  } else if (const double factor = std::get<LinearScaling>(rope.scaling).factor; factor != 1) {
    keys.update({{"rope.scaling.type", "linear"}, {"rope.scaling.factor", factor}});
  }
  require(is_about(rope.magnitude, magnitude), "its RoPE would have an attention_factor of {:.6}, not {:.6}", magnitude,
          rope.magnitude);
}

void describe_experts(const ExpertsConfig& experts, Json& keys) {
  require(experts.renormalise, "it always makes the chosen experts' weights sum to 1, as norm_topk_prob does");
  keys.update({{"expert_count", experts.count},
               {"expert_used_count", experts.chosen},
               {"expert_feed_forward_length", experts.hidden_width}});
}

GgufDescription describe_decoder(const DecoderConfig& config, bool takes_divisors = false) {
  GgufDescription description = describe_stack(config, config.layers, config.attention.heads, config.norm());
  describe_heads(config.attention, description.keys);
  describe_rope(config.rope, config.attention.head_dim, takes_divisors, description);
  return description;
}

// Of a Llama or a Qwen.
const DecoderConfig& plain_decoder(const Architecture& architecture) {
  const DecoderConfig& config = as_kind<Decoder>(architecture).settings();
  require(config.activation == Activation::kSilu, "its hidden_act is always silu");
  require(std::ranges::none_of(config.kinds, &LayerKind::sliding) || config.attention.window >= config.context_length,
          "it would ignore the sliding_window of {}; set max_position_embeddings no higher", config.attention.window);
  return config;
}

void require_no_bias(bool bias) { require(!bias, "it has no attention_bias in this architecture"); }

GgufDescription describe_hybrid(const HybridConfig& config, int64_t heads) {
  require(std::ranges::contains(config.attends, true), "it needs at least one attention layer");
  require(std::ranges::contains(config.attends, false), "it needs at least one linear attention layer");
  require(config.delta.taps > 1, "its convolutions need at least two taps");
  GgufDescription description = describe_stack(config, std::ssize(config.attends), heads, config.norm);
  description.keys["ssm.conv_kernel"] = config.delta.taps;
  return description;
}

}  // namespace

GgufDescription describe_llama(const Architecture& architecture) {
  return describe_decoder(plain_decoder(architecture), /*takes_divisors=*/true);
}

GgufDescription describe_qwen2(const Architecture& architecture) {
  const DecoderConfig& config = plain_decoder(architecture);
  require(config.attention.heads * config.attention.head_dim == config.width,
          "its head_dim is always hidden_size / num_attention_heads");
  return describe_decoder(config);
}

GgufDescription describe_qwen3(const Architecture& architecture) {
  const DecoderConfig& config = plain_decoder(architecture);
  require_no_bias(config.attention.bias);
  return describe_decoder(config);
}

GgufDescription describe_qwen3_moe(const Architecture& architecture) {
  const DecoderConfig& config = plain_decoder(architecture);
  require(std::ranges::all_of(config.kinds, &LayerKind::sparse), "it needs experts in every layer");
  GgufDescription description = describe_qwen3(architecture);
  describe_experts(config.experts, description.keys);
  return description;
}

GgufDescription describe_gemma2(const Architecture& architecture) {
  const DecoderConfig& config = as_kind<Decoder>(architecture).settings();
  const SelfAttentionConfig& attention = config.attention;
  const int64_t scalar = gemma2_score_scalar(config.layers, config.width / attention.heads, attention.head_dim);
  require(is_about(attention.scale, 1 / std::sqrt(scalar)), "it would take query_pre_attn_scalar to be {}", scalar);
  require(config.activation == Activation::kGeluTanh, "its hidden_activation is always gelu_pytorch_tanh");
  require(config.tied_head, "it needs tie_word_embeddings");
  require(attention.soft_cap > 0 && config.logit_soft_cap > 0, "it always soft-caps scores and logits");
  require_no_bias(attention.bias);
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    require(config.kinds[layer].sliding == (layer % 2 == 0),
            "its sliding_window is in every other layer, from the first");
  }
  GgufDescription description = describe_decoder(config);
  require(!description.keys.contains("rope.scaling.type"),
          "it does not scale RoPE in every layer of this architecture");
  description.keys.update({{"attention.sliding_window", attention.window},
                           {"attn_logit_softcapping", attention.soft_cap},
                           {"final_logit_softcapping", config.logit_soft_cap}});
  return description;
}

GgufDescription describe_gpt2(const Architecture& architecture) {
  const Gpt2Config& config = as_kind<Gpt2>(architecture).settings();
  require(config.activation == Activation::kGeluTanh, "its activation_function is always gelu_new");
  require(!config.scaled_by_layer && is_about(config.attention.scale, 1 / std::sqrt(config.attention.head_dim)),
          "it always has scale_attn_weights, and never scale_attn_by_inverse_layer_idx");
  return describe_stack(config, config.layers, config.attention.heads, config.norm);
}

GgufDescription describe_rwkv(const Architecture& architecture) {
  const RwkvConfig& config = as_kind<RwkvArchitecture>(architecture).settings();
  const auto& [head_dim, ranks, group_norm_epsilon] = config.time_mix;
  require(head_dim % 64 == 0, "its vectorised RWKV-7 kernel is wrong for heads of {}; they must be a multiple of 64",
          head_dim);
  require(group_norm_epsilon == 0 || is_about(group_norm_epsilon, 64e-5),
          "its group norm's epsilon is always 0.00064, not {}", group_norm_epsilon);
  GgufDescription description = describe_stack(config, config.layers, 0, config.norm);
  description.copies_tied_head = true;
  description.keys.update({{"wkv.head_size", head_dim},
                           {"token_shift_count", config.norm.centred ? 2 : 1},  // ARWKV-7's MLP has none.
                           {"attention.decay_lora_rank", ranks.decay},
                           {"attention.iclr_lora_rank", ranks.erase},
                           {"attention.value_residual_mix_lora_rank", ranks.value},
                           {"attention.gate_lora_rank", ranks.gate}});
  // llama.cpp asks for these, at this rank, and never uses them.
  for (int factor = 0;
       const Shape& shape : {Shape{config.width}, {ranks.erase, config.width}, {config.width, ranks.erase}}) {
    description.extra_tensors[fmt::format("blk.0.time_mix_v{}.weight", factor++)] =
        HostTensor::from_floats(shape, std::vector<float>(f32(shape).size()));
  }
  return description;
}

GgufDescription describe_kimi_linear(const Architecture& architecture) {
  const HybridConfig& config = as_kind<KimiLinear>(architecture).settings();
  const LatentAttentionConfig& attention = as_kind<KimiLinear>(architecture).attention();
  GgufDescription description = describe_hybrid(config, attention.heads);
  require(config.delta.heads == attention.heads, "it needs as many heads in linear attention as num_attention_heads");
  require(std::is_sorted(config.sparse.begin(), config.sparse.end()), "it needs the dense MLPs before all experts");
  require(!config.sparse.back() || config.shared_width > 0, "it needs a shared expert beside the others");
  require(attention.query_rank == 0, "it has no q_lora_rank in this architecture");
  require_no_bias(attention.bias);
  Json& keys = description.keys;
  keys.update({{"attention.head_count_kv", std::vector<int>(config.attends.begin(), config.attends.end())},
               {"attention.kv_lora_rank", attention.rank},
               {"attention.key_length", attention.rank + attention.shared_key_dim},
               {"attention.value_length", attention.rank},
               {"attention.key_length_mla", attention.own_key_dim + attention.shared_key_dim},
               {"attention.value_length_mla", attention.value_dim},
               {"rope.dimension_count", attention.shared_key_dim},
               {"kda.head_dim", config.delta.key_dim},
               {"leading_dense_block_count", std::ranges::count(config.sparse, false)},
               {"expert_shared_count", config.shared_width / std::max<int64_t>(config.experts.hidden_width, 1)},
               {"expert_weights_scale", config.experts.scale},
               {"expert_gating_func", 2}});
  describe_experts(config.experts, keys);  // Even if there are none.
  return description;
}

GgufDescription describe_qwen35(const Architecture& architecture) {
  const auto& qwen = as_kind<Qwen35>(architecture);
  const HybridConfig& config = qwen.settings();
  const DeltaConfig& delta = config.delta;
  GgufDescription description = describe_hybrid(config, qwen.attention().heads);
  require(delta.key_dim == delta.value_dim, "it needs linear_key_head_dim and linear_value_head_dim to be equal");
  require_no_bias(qwen.attention().bias);
  const int64_t interval = std::ranges::find(config.attends, true) - config.attends.begin() + 1;
  for (int64_t layer = 0; layer < std::ssize(config.attends); ++layer) {
    require(config.attends[layer] == ((layer + 1) % interval == 0), "it needs full_attention at a regular interval");
  }
  const int64_t pairs = qwen.rope_pairs();
  Json& keys = description.keys;
  describe_heads(qwen.attention(), keys);
  describe_rope(qwen.rope(), 2 * pairs, /*takes_divisors=*/false, description);
  // A picture's three axes take the pairs in turn. In text all three are the position, and a fourth would be zero.
  keys.update({{"rope.dimension_sections", {(pairs + 2) / 3, (pairs + 1) / 3, pairs / 3, 0}},
               {"full_attention_interval", interval},
               {"ssm.state_size", delta.key_dim},
               {"ssm.group_count", delta.key_heads},
               {"ssm.time_step_rank", delta.heads},
               {"ssm.inner_size", delta.heads * delta.value_dim}});
  if (config.sparse.front()) {
    describe_experts(config.experts, keys);
    keys["expert_shared_feed_forward_length"] = config.shared_width;
  }
  return description;
}

}  // namespace treadle
