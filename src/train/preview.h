// A look at the model while it trains: its loss on held-out text, and a sample.
#pragma once

#include "generate/generation.h"
#include "train/evaluation.h"
#include "train/preparation.h"

namespace treadle {

class Preview {
 public:
  // All must outlive it. Samples end as `endings` say.
  Preview(Backend& backend, const Recipe& recipe, const TrainingData& data, const Parameters& parameters,
          GenerationOptions endings);

  // On about `most_tokens`, or on all for zero. None if there is nothing held out to predict.
  std::optional<ValidationRecord> validate(int64_t step, int64_t most_tokens,
                                           const std::function<void(double)>& progress);
  // On one window of the training data.
  double training_loss();
  SampleRecord sample(int64_t step, int64_t most_tokens);

 private:
  const Recipe& recipe_;
  const TrainingData& data_;
  GenerationOptions endings_;
  std::vector<Token> prompt_;
  Scorer scorer_;
  Session session_;
};

}  // namespace treadle
