#include "models/gguf_layouts.h"

#include <fmt/format.h>

#include <cmath>

namespace treadle {
namespace {

constexpr std::initializer_list<FileLayout::Renaming> kGgufNames = {
    {"model.embed_tokens.", "token_embd."},
    {"model.norm.", "output_norm."},
    {"lm_head.", "output."},
    {".input_layernorm.", ".attn_norm."},
    {".post_attention_layernorm.", ".ffn_norm."},
    {".self_attn.q_proj.", ".attn_q."},
    {".self_attn.k_proj.", ".attn_k."},
    {".self_attn.v_proj.", ".attn_v."},
    {".self_attn.o_proj.", ".attn_output."},
    {".self_attn.q_norm.", ".attn_q_norm."},
    {".self_attn.k_norm.", ".attn_k_norm."},
    {".mlp.gate_proj.", ".ffn_gate."},
    {".mlp.up_proj.", ".ffn_up."},
    {".mlp.down_proj.", ".ffn_down."},
    {".mlp.gate.weight", ".ffn_gate_inp.weight"},
    {".mlp.gate.e_score_correction_bias", ".exp_probs_b.bias"},
    {".mlp.experts.gate_proj.", ".ffn_gate_exps."},
    {".mlp.experts.up_proj.", ".ffn_up_exps."},
    {".mlp.experts.down_proj.", ".ffn_down_exps."},
    {".mlp.shared_expert.gate_proj.", ".ffn_gate_shexp."},
    {".mlp.shared_expert.up_proj.", ".ffn_up_shexp."},
    {".mlp.shared_expert.down_proj.", ".ffn_down_shexp."},
    {".mlp.shared_expert_gate.", ".ffn_gate_inp_shexp."},
};

void store_plus_one(StoredTensor& gain) {
  static constexpr ValueMap kMap{[](double x) { return x + 1; }, [](double /*x*/) { return 1.0; },
                                 [](double stored) { return stored - 1; }};
  gain.map = &kMap;
}

void store_minus_exp(StoredTensor& log_rates) {
  constexpr auto kMinusExp = [](double x) { return -std::exp(x); };
  static constexpr ValueMap kMap{kMinusExp, kMinusExp, [](double stored) { return std::log(-stored); }};
  log_rates.map = &kMap;
}

// The keys and the values of latent attention's expansion, [heads * (own key + value), rank], each by head.
std::vector<StoredTensor> separate_expansion(const StoredTensor& expansion, int64_t heads, int64_t value_dim) {
  const auto& [parameter, whole] = expansion.parts.front();
  const View by_head = whole.split(0, heads);
  const int64_t key_dim = by_head.shape[1] - value_dim;
  const View keys = by_head.slice(1, 0, key_dim).transpose(1);
  const View values = by_head.slice(1, key_dim, value_dim);
  const std::string layer = expansion.name.substr(0, expansion.name.find("self_attn"));
  return {{layer + "attn_k_b.weight", keys.shape, {{parameter, keys}}},
          {layer + "attn_v_b.weight", values.shape, {{parameter, values}}}};
}

// The value heads that share a key head are neighbours here, and `key_heads` apart in the file. They lie along `axis`,
// after `first` other entries.
FileLayout::Change spread_value_heads(int64_t key_heads, int64_t heads, size_t axis, int64_t first = 0) {
  return [=](StoredTensor& tensor) {
    const StoredPart whole = tensor.parts.front();
    const View values = whole.view.slice(axis, first, whole.view.shape[axis] - first);
    tensor.parts.clear();
    if (first > 0) tensor.parts.push_back({whole.parameter, whole.view.slice(axis, 0, first)});
    tensor.parts.push_back({whole.parameter, values.split(axis, heads).split(axis, key_heads).transpose(axis)});
  };
}

}  // namespace

void arrange_gguf_llama(FileLayout& layout, const GgufHeader& header) {
  layout.change({".q_proj.", ".k_proj."}, pair_rope_rows(header.head_dim()));
  layout.ignored.emplace_back(kGgufRopeDivisors);
}

void arrange_gguf_gemma2(FileLayout& layout, const GgufHeader& /*header*/) {
  layout.change({"norm."}, store_plus_one);
  layout.rename({{".post_attention_layernorm.", ".post_attention_norm."},
                 {".pre_feedforward_layernorm.", ".ffn_norm."},
                 {".post_feedforward_layernorm.", ".post_ffw_norm."}});
}

void arrange_gguf_gpt2(FileLayout& layout, const GgufHeader& /*header*/) {
  layout.change({".c_attn.weight", ".c_proj.weight", ".c_fc.weight"}, transpose_matrix);
  layout.rename("transformer.h.", "blk.");
  layout.rename({{"transformer.wte.", "token_embd."},
                 {"transformer.wpe.", "position_embd."},
                 {"transformer.ln_f.", "output_norm."},
                 {".ln_1.", ".attn_norm."},
                 {".ln_2.", ".ffn_norm."},
                 {".attn.c_attn.", ".attn_qkv."},
                 {".attn.c_proj.", ".attn_output."},
                 {".mlp.c_fc.", ".ffn_up."},
                 {".mlp.c_proj.", ".ffn_down."}});
}

// Also ARWKV-7.
void arrange_gguf_rwkv7(FileLayout& layout, const GgufHeader& header) {
  layout.rename({{".self_attn.time_mixer.", ".time_mix_"}, {".attn.", ".time_mix_"}});
  layout.stack({"_x_r", "_x_w", "_x_k", "_x_v", "_x_a", "_x_g"}, "_lerp_fused.weight");
  layout.change({"_lerp_fused."}, reshape_to({-1, 1, 1, header.keys.size("embedding_length")}));
  layout.rename({{"model.embeddings.", "token_embd."},
                 {"model.layers.0.pre_norm.", "token_embd_norm."},
                 {".ffn_norm.", ".attn_norm_2."},
                 {"_r_proj.", "_receptance."},
                 {"mix_k_proj.", "mix_key."},
                 {"mix_v_proj.", "mix_value."},
                 {"mix_o_proj.", "mix_output."},
                 {"_lora.lora.2.bias", "0.weight"},
                 {"_lora.lora.0.", "1."},
                 {"_lora.lora.2.", "2."},
                 {"_k_k", "_k_k.weight"},
                 {"_k_a", "_k_a.weight"},
                 {"_r_k", "_r_k.weight"},
                 {"_g_norm.", "_ln."},
                 {".ffn.x_k", ".channel_mix_lerp_k.weight"},
                 {".ffn.", ".channel_mix_"}});
  for (const int factor : {0, 1, 2}) layout.ignored.push_back(fmt::format("blk.0.time_mix_v{}.", factor));
}

void arrange_gguf_kimi_linear(FileLayout& layout, const GgufHeader& header) {
  layout.change({"conv1d."}, transpose_matrix);
  layout.change({"conv1d."}, reshape_to({1, -1, 1, header.keys.size("ssm.conv_kernel")}));
  layout.change({".A_log"}, store_minus_exp);
  layout.change({".A_log"}, reshape_to({1, 1, -1, 1}));
  layout.divide({".kv_b_proj."}, [&](const StoredTensor& expansion) {
    return separate_expansion(expansion, header.keys.size("attention.head_count"),
                              header.keys.size("attention.value_length_mla"));
  });
  layout.rename({{".block_sparse_moe.shared_experts.", ".mlp.shared_expert."},
                 {".block_sparse_moe.", ".mlp."},
                 {".self_attn.q_conv1d.", ".ssm_conv1d_q."},
                 {".self_attn.k_conv1d.", ".ssm_conv1d_k."},
                 {".self_attn.v_conv1d.", ".ssm_conv1d_v."},
                 {".self_attn.f_a_proj.", ".ssm_f_a."},
                 {".self_attn.f_b_proj.", ".ssm_f_b."},
                 {".self_attn.g_a_proj.", ".ssm_g_a."},
                 {".self_attn.g_b_proj.", ".ssm_g_b."},
                 {".self_attn.b_proj.", ".ssm_beta."},
                 {".self_attn.o_norm.", ".ssm_norm."},
                 {".self_attn.dt_bias", ".ssm_dt.bias"},
                 {".self_attn.A_log", ".ssm_a"},
                 {".self_attn.q_a_proj.", ".attn_q_a."},
                 {".self_attn.q_a_layernorm.", ".attn_q_a_norm."},
                 {".self_attn.q_b_proj.", ".attn_q_b."},
                 {".self_attn.kv_a_proj_with_mqa.", ".attn_kv_a_mqa."},
                 {".self_attn.kv_a_layernorm.", ".attn_kv_a_norm."}});
}

void arrange_gguf_qwen35(FileLayout& layout, const GgufHeader& header) {
  const int64_t key_heads = header.keys.size("ssm.group_count");
  const int64_t heads = header.keys.size("ssm.time_step_rank");
  const int64_t queries_and_keys = 2 * key_heads * header.keys.size("ssm.state_size");
  layout.change({"layernorm.", ".q_norm.", ".k_norm.", "model.norm."}, store_plus_one);
  layout.change({".A_log"}, store_minus_exp);
  layout.change({".A_log", ".shared_expert_gate."}, reshape_to({-1}));
  layout.change({".conv1d."}, transpose_matrix);
  if (heads > key_heads) {
    layout.change({".in_proj_qkv.", ".conv1d."}, spread_value_heads(key_heads, heads, 0, queries_and_keys));
    layout.change({".in_proj_z.", ".in_proj_a.", ".in_proj_b.", ".dt_bias"}, spread_value_heads(key_heads, heads, 0));
    layout.change({".A_log", ".out_proj."}, spread_value_heads(key_heads, heads, 1));
  }
  layout.rename({{".post_attention_layernorm.", ".post_attention_norm."},
                 {".linear_attn.in_proj_qkv.", ".attn_qkv."},
                 {".linear_attn.in_proj_z.", ".attn_gate."},
                 {".linear_attn.in_proj_a.", ".ssm_alpha."},
                 {".linear_attn.in_proj_b.", ".ssm_beta."},
                 {".linear_attn.out_proj.", ".ssm_out."},
                 {".linear_attn.norm.", ".ssm_norm."},
                 {".linear_attn.conv1d.", ".ssm_conv1d."},
                 {".linear_attn.dt_bias", ".ssm_dt.bias"},
                 {".linear_attn.A_log", ".ssm_a"}});
}

FileLayout gguf_layout(const Architecture& architecture, const GgufHeader& header, GgufArrangement arrange) {
  FileLayout layout = FileLayout::of(architecture);
  if (arrange != nullptr) arrange(layout, header);
  layout.rename(kGgufNames);
  layout.rename("model.layers.", "blk.");
  for (int64_t block = header.layers(); block < header.keys.size("block_count"); ++block) {
    layout.ignored.push_back(fmt::format("blk.{}.", block));
  }
  return layout;
}

}  // namespace treadle
