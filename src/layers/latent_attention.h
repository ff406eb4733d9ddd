// Multi-head latent attention, without positions. A token gives a latent c and a shared key s. Head h has the key
// [K_h c, s] and the value V_h c, so only [c, s] has to be cached.
#pragma once

#include "layers/batch.h"
#include "layers/scope.h"

namespace treadle {

struct LatentAttentionConfig {
  int64_t heads = 0;
  int64_t rank = 0;        // Of c.
  int64_t query_rank = 0;  // If positive, queries come from a latent too.
  int64_t own_key_dim = 0;
  int64_t shared_key_dim = 0;
  int64_t value_dim = 0;
  bool bias = false;  // Of the latents and the output.
};

Value latent_attention(const Scope& scope, const LatentAttentionConfig& config, const Batch& batch, Value x);

}  // namespace treadle
