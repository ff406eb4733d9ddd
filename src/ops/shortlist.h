// The rule for choosing the next token, on the host.
#pragma once

#include <span>
#include <vector>

#include "core/token.h"

namespace treadle {

// What logits with a NaN or no finite maximum give.
inline constexpr Token kNoChoice = -1;

// The defaults change nothing.
struct PenaltyOptions {
  int64_t window = 64;   // How many of the last tokens count; -1 for all.
  double repeat = 1;     // Divides the logit of a token that is among them, or multiplies it if it is negative.
  double presence = 0;   // Is then subtracted once,
  double frequency = 0;  // and this for each time that the token is there.

  bool change_nothing() const { return repeat == 1 && presence == 0 && frequency == 0; }
  float penalize(float logit, int64_t count) const {
    return static_cast<float>((logit > 0 ? logit / repeat : logit * repeat) - presence - count * frequency);
  }
};

// Applied in this order. The defaults leave the model's distribution as it is.
struct SamplingOptions {
  double temperature = 1;  // Zero always takes the likeliest token.
  int64_t top_k = 0;       // Keeps this many tokens; zero keeps all.
  double top_p = 1;        // Keeps the fewest tokens that have this share of the probability.
  double min_p = 0;        // Keeps the tokens with at least this share of the likeliest one's probability.
  uint64_t seed = 0;
};

// Of equals, the lowest id.
Token likeliest(std::span<const float> logits);

// The tokens that may be drawn.
class Shortlist {
 public:
  void reserve(int64_t vocab_size) { candidates_.reserve(vocab_size); }
  // For a temperature above zero. `best` is the likeliest token.
  void keep(std::span<const float> logits, Token best, const SamplingOptions& options);
  // The likeliest first. It changes which token a number draws, but not how often any is drawn.
  void sort();
  // `random` is in [0, 1).
  Token draw(double random) const;

 private:
  struct Candidate {
    float weight;  // The logit, until it becomes the probability relative to the likeliest token's.
    Token token;
  };

  // Starts the candidates, from the logits above `floor`.
  void keep_top_k(std::span<const float> logits, int64_t top_k, float floor);
  void keep_top_p(double top_p);
  static double total_weight(std::span<const Candidate> candidates);

  Token best_ = kNoChoice;
  std::vector<Candidate> candidates_;
};

}  // namespace treadle
