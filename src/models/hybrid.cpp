#include "models/hybrid.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ops/embedding.h"
#include "ops/pointwise.h"

namespace treadle {

Prediction Hybrid::decode(const Scope& outer, const Batch& batch, const Block& mix_tokens,
                          const Block& mix_features) const {
  const Scope scope = outer.with_normal_matrices(config_.start_deviation);
  const Scope model = scope / "model";
  const Shape table_shape = {config_.vocab_size, config_.width};
  const Value table = (model / "embed_tokens").parameter("weight", table_shape, Role::kEmbedding);
  Value x = embedding(table, batch.tokens);
  (model / "layers").for_each_layer(std::ssize(config_.attends), [&](const Scope& layer, int64_t index) {
    x = x + mix_tokens(layer, index, norm(layer / "input_layernorm", config_.norm, x));
    x = x + mix_features(layer, index, norm(layer / "post_attention_layernorm", config_.norm, x));
  });
  x = norm(model / "norm", config_.norm, x);
  return {x, config_.tied_head ? table : (scope / "lm_head").parameter("weight", table_shape, Role::kHead)};
}

Json Hybrid::config() const { return *config_.json; }

std::string Hybrid::summary() const {
  const size_t layers = config_.attends.size();
  const std::string experts = fmt::format(", {} of {} experts", config_.experts.chosen, config_.experts.count);
  return fmt::format("{}, {} layer{} of width {}, {} with attention{}", ConfigReader(*config_.json).text("model_type"),
                     layers, layers == 1 ? "" : "s", config_.width, std::ranges::count(config_.attends, true),
                     config_.experts.count > 0 ? experts : "");
}

}  // namespace treadle
