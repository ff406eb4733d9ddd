// Choosing the next token of one sequence.
#pragma once

#include "core/random.h"
#include "ops/sample_request.h"

namespace treadle {

class Sampler {
 public:
  // `draws` of the seed's random numbers have been used already.
  explicit Sampler(const SamplingOptions& options, uint64_t draws = 0)
      : options_(options), random_(Random(options.seed).stream("sample")), draws_(draws) {}

  // Each call uses the seed's next random number. Logits with a NaN or no finite maximum are an error.
  Token sample(std::span<const float> logits);
  // Gives that number and the options to a device instead.
  void add_to(SampleRequest& request);

 private:
  SamplingOptions options_;
  Random random_;
  uint64_t draws_;
  Shortlist shortlist_;
};

// kNoChoice is an error.
Token require_token(Token token);

}  // namespace treadle
