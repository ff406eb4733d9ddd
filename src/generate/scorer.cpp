#include "generate/scorer.h"

#include <utility>

#include "ops/pointwise.h"

namespace treadle {

Scorer::Scorer(Backend& backend, const Architecture& architecture, Binder binder)
    : backend_(backend), architecture_(architecture), binder_(std::move(binder)), compiler_(backend) {}

std::vector<float> Scorer::losses(const TokenBatch& batch) {
  if (batch.tokens.empty()) return {};
  Pass& pass = pass_for(bucket_for(std::ssize(batch.tokens)));
  pass.batch.write(batch.tokens, batch.lengths);
  write_padded(backend_, pass.targets, batch.targets);
  pass.program->run();
  return backend_.read(pass.losses.slice(0, {std::ssize(batch.tokens)}));
}

Scorer::Pass& Scorer::pass_for(int64_t tokens) {
  if (const auto found = passes_.find(tokens); found != passes_.end()) return found->second;
  Pass pass{BatchTensors(backend_, tokens), backend_.allocate(i32({tokens})), backend_.allocate(f32({tokens}))};
  Graph graph;
  const Bindings bindings{std::bind_front(binder_, std::ref(graph))};
  const Prediction prediction = architecture_.forward({graph, bindings}, pass.batch.bind(graph));
  store(graph.tensor(pass.losses), prediction.losses(graph.tensor(pass.targets)));
  pass.program = compiler_.compile(std::move(graph));
  return passes_.emplace(tokens, std::move(pass)).first->second;
}

}  // namespace treadle
