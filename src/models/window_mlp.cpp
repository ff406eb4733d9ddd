#include "models/window_mlp.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "models/activation_config.h"
#include "ops/columns.h"
#include "ops/embedding.h"
#include "ops/short_convolution.h"

namespace treadle {

Prediction WindowMlp::forward(const Scope& scope, const Batch& batch) const {
  const auto start = [](Value x) { return start_uniform(std::sqrt(2.0 / x.columns())); };
  const Value table = scope.parameter("embedding.weight", {vocab_size_, embedding_width_}, Role::kEmbedding,
                                      {start_normal(1), frozen_embeddings_ ? 0.0F : 1.0F});

  Values window(window_);  // Oldest first. Each is the next one, a token late.
  window.back() = embedding(table, batch.tokens);
  for (int64_t place = window_ - 1; place-- > 0;) {
    const Value state = (scope / "window").state(std::to_string(place), embedding_width_);
    window[place] = token_shift(window[place + 1], batch.sequences, state);
  }
  Value x = join_heads(window, 1);
  (scope / "layers").for_each_layer(std::ssize(hidden_widths_), [&](const Scope& layer, int64_t index) {
    x = activate(activation_, dense(layer, x, hidden_widths_[index], true, Role::kMatrix, start(x)));
  });
  return {.hidden = x,
          .head = scope.parameter("head.weight", {vocab_size_, x.columns()}, Role::kHead, {start(x)}),
          .bias = scope.parameter("head.bias", {vocab_size_}, Role::kBias),
          .trained_by = loss_};
}

WindowMlp::WindowMlp(const ConfigReader& config) : json_(std::make_shared<Json>(config.json())) {
  constexpr int64_t kMost = 1024;  // Tokens in the window, and layers.
  config.refuse("tie_word_embeddings", "false");
  vocab_size_ = config.size("vocab_size");
  context_length_ = config.size("max_position_embeddings", 2048);
  window_ = config.size("context", {}, kMost);
  embedding_width_ = config.size("embedding_size", {}, ConfigReader::kLargestSize / window_);
  require(config.has("hidden_sizes"), "hidden_sizes is missing");
  hidden_widths_ = config.numbers("hidden_sizes", 1);
  require(std::ssize(hidden_widths_) <= kMost, "hidden_sizes has over {} layers", kMost);
  activation_ = read_activation(config, "hidden_act", Activation::kGelu);
  loss_ = static_cast<Loss>(config.choice("loss", {"cross_entropy", "mse"}, "cross_entropy"));
  frozen_embeddings_ = config.flag("freeze_embeddings", false);
}

Json WindowMlp::config() const { return *json_; }

std::string WindowMlp::summary() const {
  return fmt::format("mlp, a window of {} x {}, hidden layers {}", window_, embedding_width_, hidden_widths_);
}

Json window_mlp_for_size(const SizeRequest& request) {
  constexpr int64_t kLayers = 3;
  constexpr int64_t kWindow = 8;
  const auto embedding_for = [](int64_t width) { return std::max<int64_t>(8, width / 64 * 4); };
  const auto count_for = [&](int64_t width) {
    return request.vocab_size * (embedding_for(width) + width + 1) + kWindow * embedding_for(width) * width +
           (kLayers - 1) * width * width + kLayers * width;
  };
  const auto step_for = [](int64_t width) { return width < 256 ? 8 : 32; };
  int64_t width = 8;
  while (width < ConfigReader::kLargestSize && count_for(width + step_for(width) / 2) < request.parameters) {
    width += step_for(width);
  }
  return {{"model_type", WindowMlp::kModelType},
          {"vocab_size", request.vocab_size},
          {"max_position_embeddings", request.context_length},
          {"context", kWindow},
          {"embedding_size", embedding_for(width)},
          {"hidden_sizes", std::vector(kLayers, width)},
          {"hidden_act", "gelu"},
          {"loss", "cross_entropy"},
          {"freeze_embeddings", false}};
}

}  // namespace treadle
