#include "models/llama2c_model.h"

#include <nlohmann/json.hpp>

#include "formats/llama2c.h"
#include "models/llama.h"
#include "models/stored_weights.h"

namespace treadle {
namespace {

constexpr std::initializer_list<FileLayout::Renaming> kLlama2cNames = {
    {"embed_tokens", "tok_embeddings"},
    {"input_layernorm", "attention_norm"},
    {"self_attn.q_proj", "attention.wq"},
    {"self_attn.k_proj", "attention.wk"},
    {"self_attn.v_proj", "attention.wv"},
    {"self_attn.o_proj", "attention.wo"},
    {"post_attention_layernorm", "ffn_norm"},
    {"mlp.gate_proj", "feed_forward.w1"},
    {"mlp.down_proj", "feed_forward.w2"},
    {"mlp.up_proj", "feed_forward.w3"},
    {"lm_head", "output"},
};

FileLayout layout_for(const Architecture& architecture, const Llama2cHeader& header) {
  FileLayout layout = FileLayout::of(architecture);
  layout.change({".q_proj.", ".k_proj."}, pair_rope_rows(header.width / header.heads));
  layout.rename("model.", "");
  layout.rename(kLlama2cNames);
  return layout;
}

Llama2cHeader header_for(const Architecture& architecture) {
  const auto needs = [](bool condition, std::string_view what) {
    require(condition, "llama2.c's format cannot hold a model with {}; export to a folder instead", what);
  };
  const auto* llama = dynamic_cast<const Llama*>(&architecture);
  require(llama != nullptr,
          "llama2.c's format holds only Llama models with SiLU, and this is {}; export to a folder instead",
          architecture.summary());
  const LlamaConfig& config = llama->settings();
  const SelfAttentionConfig& attention = config.attention;
  const auto* scaling = std::get_if<LinearScaling>(&config.rope.scaling);
  needs(scaling != nullptr && scaling->factor == 1, "rope_scaling");
  needs(config.rope.base == kLlama2cRopeBase, "a rope_theta other than 10000");
  needs(static_cast<float>(config.norm_epsilon) == static_cast<float>(kLlama2cNormEpsilon),
        "an rms_norm_eps other than 1e-5");
  needs(attention.heads * attention.head_dim == config.width,
        "a head_dim other than hidden_size / num_attention_heads");
  needs(!attention.bias && !config.mlp_bias, "biases");
  needs(attention.window == 0 || attention.window >= config.context_length, "a sliding_window");
  return {config.width,       config.hidden_width, config.layers,         attention.heads,
          attention.kv_heads, config.vocab_size,   config.context_length, config.tied_head};
}

}  // namespace

Model load_llama2c(const Path& file) {
  auto [header, tensors] = read_llama2c(file);
  const LlamaConfig config{.vocab_size = header.vocab_size,
                           .width = header.width,
                           .hidden_width = header.hidden_width,
                           .layers = header.layers,
                           .context_length = header.context_length,
                           .attention = {.heads = header.heads, .kv_heads = header.kv_heads},
                           .rope = {.base = kLlama2cRopeBase},
                           .norm_epsilon = kLlama2cNormEpsilon,
                           .tied_head = header.tied_head};
  Model model{.architecture = make_architecture(plain_llama_config(config), file.string())};
  model.layout = layout_for(*model.architecture, header);
  model.weights = take_weights(*model.architecture, model.layout, std::move(tensors), file.string());
  return model;
}

Path llama2c_tokenizer_path(const Path& file) {
  const Path trained = file.parent_path() / ("tok" + std::to_string(read_llama2c(file).header.vocab_size) + ".bin");
  return exists(trained) ? trained : file.parent_path() / kLlama2cTokenizerFile;
}

void save_llama2c(const Model& model, const Path& file) {
  const Llama2cHeader header = header_for(*model.architecture);
  const FileLayout layout = layout_for(*model.architecture, header);
  write_llama2c(file, header, stored_source(layout, [&](const std::string& name) { return model.weights.at(name); }));
}

}  // namespace treadle
