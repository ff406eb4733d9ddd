// What sets one decoder apart from another, and how each model_type spells it.
#pragma once

#include "layers/experts.h"
#include "layers/rope_frequencies.h"
#include "layers/self_attention.h"
#include "models/config_reader.h"

namespace treadle {

inline constexpr int64_t kMostDecoderLayers = 1024;

struct LayerKind {
  bool sliding = false;  // Its attention has the window.
  bool sparse = false;   // It has experts in place of the MLP.
};

struct DecoderConfig {
  int64_t vocab_size = 0;
  int64_t width = 0;
  int64_t hidden_width = 0;  // Of the MLP.
  int64_t layers = 0;
  int64_t context_length = 0;
  SelfAttentionConfig attention;
  RopeConfig rope;
  double norm_epsilon = 1e-5;
  bool mlp_bias = false;
  bool tied_head = false;

  std::vector<LayerKind> kinds;  // One for each layer.
  ExpertsConfig experts;
  Activation activation = Activation::kSilu;
  bool gated = true;  // The MLP.
  bool layer_norm = false;
  bool gain_plus_one = false;
  bool output_norms = false;  // Attention and the MLP have a norm after them too.
  float embedding_scale = 1;
  float logit_soft_cap = 0;
  double start_deviation = 0;   // Of every matrix, which starts normal. Zero to start by role.
  std::string_view class_name;  // In transformers.

  NormConfig norm() const { return {static_cast<float>(norm_epsilon), layer_norm, gain_plus_one}; }
};

DecoderConfig read_decoder_config(const ConfigReader& config);

// Those that only our own model_type has, and that transformers would silently ignore.
void refuse_own_keys(const ConfigReader& config);
float read_balancing_loss(const ConfigReader& config);

}  // namespace treadle
