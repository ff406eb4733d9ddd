#include "train/evaluation.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"

namespace treadle {

void for_each_batch(const Dataset& data, const EvaluationOptions& options,
                    const std::function<void(const TokenBatch&)>& visit) {
  const auto windows = data.evaluation_windows(options.window);
  const int64_t stride = options.most_tokens > 0 ? ceil_div(data.size(), options.most_tokens) : 1;
  const int64_t per_pass = std::max<int64_t>(1, options.pass_tokens / options.window);
  for (int64_t index = 0; index < windows->size();) {
    if (options.progress) options.progress(static_cast<double>(index) / static_cast<double>(windows->size()));
    TokenBatch batch;
    for (int64_t taken = 0; taken < per_pass && index < windows->size(); ++taken, index += stride)
      windows->append(index, batch);
    if (batch.target_count() > 0) visit(batch);
  }
}

Evaluation evaluate(Scorer& scorer, const Dataset& data, const Tokenizer& tokenizer, const EvaluationOptions& options) {
  Evaluation total;
  for_each_batch(data, options, [&](const TokenBatch& batch) {
    const std::vector<float> losses = scorer.losses(batch);
    total.nats = std::accumulate(losses.begin(), losses.end(), total.nats);
    total.tokens += batch.target_count();
    total.bytes += target_bytes(batch, tokenizer);
  });
  return total;
}

}  // namespace treadle
