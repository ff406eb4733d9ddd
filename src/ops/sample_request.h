// What the Sample operation is asked for one row of logits.
#pragma once

#include <utility>

#include "ops/shortlist.h"

namespace treadle {

struct SampleRequest {
  // Of an encoded request. Pairs of a token and its count follow, and a count of zero is padding.
  enum Field : uint8_t {
    kVocabSize,
    kTemperature,
    kTopK,
    kTopP,
    kMinP,
    kRandom,
    kRepeat,
    kPresence,
    kFrequency,
    kFieldCount
  };

  static constexpr int64_t width_for(int64_t counts) { return kFieldCount + 2 * counts; }
  // `row` has room for the counts.
  void encode(std::span<float> row) const;

  int64_t vocab_size = 1;  // Logits from here on are padding.
  SamplingOptions sampling;
  double random = 0;  // In [0, 1).
  PenaltyOptions penalties;
  std::vector<std::pair<Token, int64_t>> counts;  // Of the penalized tokens, each once.
};

// Answers encoded requests on the host, without allocating.
class RequestSampler {
 public:
  explicit RequestSampler(int64_t vocab_size);

  Token sample(std::span<const float> logits, std::span<const float> request);

 private:
  std::vector<float> penalized_;
  Shortlist shortlist_;
};

}  // namespace treadle
