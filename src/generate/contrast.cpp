#include "generate/contrast.h"

#include <algorithm>

#include "generate/binder.h"
#include "generate/budget.h"
#include "models/outline.h"
#include "ops/embedding.h"
#include "ops/pointwise.h"

namespace treadle {

Adapter contrast(Backend& backend, const Model& model, std::span<const PromptPair> pairs,
                 const std::function<void(double)>& progress) {
  const Outline outline(*model.architecture);
  require(outline.layers > 1, "a control vector needs a model of at least two layers");
  int64_t capacity = 0;
  for (const auto& [with, without] : pairs) {
    outline.require_positions(std::max(std::ssize(with), std::ssize(without)));
    capacity = std::max(capacity, std::ssize(with) + std::ssize(without));
  }
  BatchTensors batch(backend, capacity);
  const std::array last_tokens = {backend.allocate(i32({1})), backend.allocate(i32({1}))};
  const float share = 1 / static_cast<float>(std::ssize(pairs) * (outline.layers - 1));

  Graph graph;
  const Bindings bindings{std::bind_front(bind_weights(model.weights), std::ref(graph))};
  model.architecture->forward({graph, bindings}, batch.bind(graph));
  std::map<int, Tensor> sums;
  for (const auto& [layer, result] : layer_results(graph)) {
    if (layer == 0) continue;
    graph.set_layer(layer);
    const auto last = [&](size_t side) { return embedding({&graph, result}, graph.tensor(last_tokens.at(side))); };
    sums[layer] = backend.allocate_for(layer, f32({1, outline.width}));
    accumulate(graph.tensor(sums[layer]), (last(0) - last(1)) * share);
  }
  const std::unique_ptr<Program> program = BudgetedCompiler(backend).compile(std::move(graph));

  for (double done = 0; const auto& [with, without] : pairs) {
    if (progress) progress(done++ / static_cast<double>(pairs.size()));
    std::vector<Token> tokens = with;
    tokens.append_range(without);
    const std::vector lengths = {static_cast<int32_t>(with.size()), static_cast<int32_t>(without.size())};
    batch.write(tokens, lengths);
    write_padded(backend, last_tokens[0], std::vector{lengths[0] - 1});
    write_padded(backend, last_tokens[1], std::vector{lengths[0] + lengths[1] - 1});
    program->run();
  }
  Adapter vector;
  for (const auto& [layer, sum] : sums) {
    vector.tuning.steered_layers.insert(layer);
    vector.weights[direction(layer)] = HostTensor::from_floats({outline.width}, backend.read(sum));
  }
  return vector;
}

}  // namespace treadle
