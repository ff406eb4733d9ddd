// How well a model predicts data.
#pragma once

#include <functional>
#include <numbers>

#include "data/dataset.h"
#include "generate/scorer.h"

namespace treadle {

struct EvaluationOptions {
  int64_t window = 0;
  int64_t pass_tokens = 0;               // Short windows are packed up to this many.
  int64_t most_tokens = 0;               // If positive, only about this many, from windows spread over the data.
  std::function<void(double)> progress;  // From 0 to 1.
};

void for_each_batch(const Dataset& data, const EvaluationOptions& options,
                    const std::function<void(const TokenBatch&)>& visit);

struct Evaluation {
  int64_t tokens = 0;  // That were predicted.
  int64_t bytes = 0;   // Of the text that they stand for.
  double nats = 0;

  double loss() const { return nats / static_cast<double>(tokens); }
  double bits_per_byte() const { return nats / std::numbers::ln2 / static_cast<double>(bytes); }
};

Evaluation evaluate(Scorer& scorer, const Dataset& data, const Tokenizer& tokenizer, const EvaluationOptions& options);

}  // namespace treadle
