#include "models/llama_sizes.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace treadle {
namespace {

constexpr int64_t kWidest = 1 << 15;

int64_t head_dim_for(int64_t width) { return width < 256 ? 32 : 64; }

// Passes through 4 layers at width 128 and 12 at 768, and gives 22 at 2,048 and 33 at 4,096.
double usual_layers(int64_t width) { return 4 * std::pow(width / 128.0, 0.61); }

struct Candidate {
  LlamaConfig config;
  double misfit = std::numeric_limits<double>::infinity();
};

// The depth that comes nearest to the size at this width.
Candidate candidate_for(int64_t width, const SizeRequest& request, const SizeTraits& traits) {
  const int64_t heads = width / head_dim_for(width);
  const int64_t hidden_width = 32 * std::llround(8.0 / 3 * width / 32);
  const double per_layer = width * (4 * width + 3 * hidden_width * traits.mlps + 2);
  const double table = request.vocab_size * width;
  const bool tied_head = traits.always_tied || table > 0.1 * request.parameters;
  const double outside_layers = (tied_head ? 1 : 2) * table + (traits.position_rows + 1) * width;
  const int64_t layers = std::max<int64_t>(1, std::llround((request.parameters - outside_layers) / per_layer));

  const double size_error = std::log((outside_layers + layers * per_layer) / request.parameters);
  const double depth_error = std::log(layers / usual_layers(width));
  constexpr double kSizeWeight = 4;  // Missing the size by 5% is as bad as missing the depth by 20%.
  return {{.vocab_size = request.vocab_size,
           .width = width,
           .hidden_width = hidden_width,
           .layers = layers,
           .context_length = request.context_length,
           .attention = {.heads = heads, .kv_heads = heads},
           .tied_head = tied_head},
          std::hypot(kSizeWeight * size_error, depth_error)};
}

}  // namespace

LlamaConfig llama_for_size(const SizeRequest& request, const SizeTraits& traits) {
  Candidate best;
  for (int64_t width = 32; width <= kWidest; width += head_dim_for(width)) {
    const Candidate candidate = candidate_for(width, request, traits);
    if (candidate.misfit < best.misfit) best = candidate;
  }
  return best.config;
}

}  // namespace treadle
