// The decoders that formats made for Llama may be able to hold.
#pragma once

#include "models/decoder.h"

namespace treadle {

using LlamaConfig = DecoderConfig;

// A Llama or Mistral with SiLU. It differs from a plain Llama at most in its head size, RoPE, biases and window.
class Llama final : public Decoder {
 public:
  using Decoder::Decoder;
};

// For model_type llama and mistral.
std::shared_ptr<const Architecture> make_llama(const ConfigReader& config);

// The config.json of a plain Llama: one with the default RoPE and head size, and no biases or window.
Json plain_llama_config(const LlamaConfig& config);

}  // namespace treadle
