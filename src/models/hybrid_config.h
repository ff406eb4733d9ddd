// The keys that Kimi Linear and Qwen3.5 read in the same way.
#pragma once

#include "models/hybrid.h"

namespace treadle {

// Of heads or experts. Their size is then limited so that all together have at most ConfigReader::kLargestSize.
inline constexpr int64_t kMostParts = 4096;

// The size of each of `count` heads or experts.
inline int64_t read_part_size(const ConfigReader& config, std::string_view key, int64_t fallback, int64_t count) {
  return config.size(key, fallback, ConfigReader::kLargestSize / count);
}

// `key` names one of two kinds for each layer. Gives whether that is the second, or none if the key is absent.
std::optional<std::vector<bool>> read_layer_kinds(const ConfigReader& config, std::string_view key,
                                                  std::string_view first, std::string_view second);
// Which layers attend, by layer_types.
std::optional<std::vector<bool>> read_attending_layers(const ConfigReader& config);
int64_t read_layer_count(const ConfigReader& config);

// The sizes of the stream and of the vocabulary, the norms and the head.
HybridConfig read_hybrid_basics(const ConfigReader& config, double default_epsilon);

}  // namespace treadle
