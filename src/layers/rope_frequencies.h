// How fast RoPE turns each pair of a head, with the scalings that stretch a model's context.
#pragma once

#include <variant>
#include <vector>

#include "core/host_tensor.h"

namespace treadle {

// Every pair turns `factor` times more slowly.
struct LinearScaling {
  double factor = 1;
};

// Pairs that made under `low_turns` turns in the original context are slowed, those that made over `high_turns` are
// kept, and those between are blended by their turns.
struct Llama3Scaling {
  double factor;
  double original_context;
  double low_turns;
  double high_turns;
};

// YaRN (Peng et al., 2023): the same bands, blended by the pair's index.
struct YarnScaling {
  double factor;
  double original_context;
  double low_turns;
  double high_turns;
  bool whole_pairs;  // Whether the blended band is widened to whole indices.
};

// Each pair has its own factor.
struct ListedScaling {
  std::vector<double> factors;
};

struct RopeConfig {
  double base = 10000;
  std::variant<LinearScaling, Llama3Scaling, YarnScaling, ListedScaling> scaling;
  float magnitude = 1;  // Of the cosines and sines.
};

// f32[head_dim / 2], in radians a position.
HostTensor rope_frequencies(const RopeConfig& config, int64_t head_dim);

}  // namespace treadle
