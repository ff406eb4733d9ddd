// Choosing the next token.
#pragma once

#include <span>
#include <vector>

#include "core/random.h"
#include "core/token.h"

namespace treadle {

// Applied in this order. The defaults leave the model's distribution as it is.
struct SamplingOptions {
  double temperature = 1;  // Zero always takes the likeliest token.
  int64_t top_k = 0;       // Keeps this many tokens; zero keeps all.
  double top_p = 1;        // Keeps the fewest tokens that have this share of the probability.
  double min_p = 0;        // Keeps the tokens with at least this share of the likeliest one's probability.
  uint64_t seed = 0;
};

class Sampler {
 public:
  // `draws` of the seed's random numbers have been used already.
  explicit Sampler(const SamplingOptions& options, uint64_t draws = 0)
      : options_(options), random_(Random(options.seed).stream("sample")), draws_(draws) {}

  // Each call uses the seed's next random number. Logits with a NaN or no finite maximum are an error.
  Token sample(std::span<const float> logits);

 private:
  struct Candidate {
    float weight;  // The logit, until it becomes the probability relative to the likeliest token's.
    Token token;
  };

  // Starts the candidates, from the logits above `floor`.
  void keep_top_k(std::span<const float> logits, float floor);
  void keep_top_p();
  static double total_weight(std::span<const Candidate> candidates);

  SamplingOptions options_;
  Random random_;
  uint64_t draws_;
  std::vector<Candidate> candidates_;
};

}  // namespace treadle
