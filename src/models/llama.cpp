#include "models/llama.h"

#include <nlohmann/json.hpp>

namespace treadle {

std::shared_ptr<const Architecture> make_llama(const ConfigReader& config) {
  if (read_decoder_config(config).activation == Activation::kSilu) return std::make_shared<Llama>(config);
  return std::make_shared<Decoder>(config);
}

Json plain_llama_config(const LlamaConfig& config) {
  return {{"model_type", "llama"},
          {"vocab_size", config.vocab_size},
          {"hidden_size", config.width},
          {"intermediate_size", config.hidden_width},
          {"num_hidden_layers", config.layers},
          {"num_attention_heads", config.attention.heads},
          {"num_key_value_heads", config.attention.kv_heads},
          {"max_position_embeddings", config.context_length},
          {"hidden_act", "silu"},
          {"rms_norm_eps", config.norm_epsilon},
          {"rope_theta", config.rope.base},
          {"tie_word_embeddings", config.tied_head}};
}

}  // namespace treadle
