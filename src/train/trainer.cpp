#include "train/trainer.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/units.h"
#include "ops/pointwise.h"

namespace treadle {
namespace {

// Refuses what cannot be trained, before anything is allocated for it.
Parameters checked_parameters(Backend& backend, const Architecture& architecture, const TrainerOptions& options) {
  constexpr int64_t kMostPassTokens = 1 << 22;
  require(options.pass_tokens <= kMostPassTokens,
          "--batch-size times --seq-len is {} tokens, and the limit is {}; use a smaller batch with --accumulate",
          options.pass_tokens, kMostPassTokens);
  constexpr double kLeastBytes = 3 * sizeof(float);  // A weight, its gradient and a moment.
  const auto count = static_cast<double>(architecture.parameter_count());
  const auto available = static_cast<double>(backend.available_bytes());
  require(count * kLeastBytes <= available,
          "training {} parameters needs over {} of memory, and {} is available; choose a smaller model",
          format_count(count), format_bytes(count * kLeastBytes), format_bytes(available));
  return {backend, architecture};
}

}  // namespace

Trainer::Trainer(Backend& backend, const Architecture& architecture, const TrainerOptions& options)
    : backend_(&backend),
      available_bytes_(backend.available_bytes()),
      parameters_(checked_parameters(backend, architecture, options)),
      optimizer_(backend, parameters_, options.optimizer),
      balancer_(backend),
      batch_(backend, options.pass_tokens),
      targets_(backend.allocate(i32({options.pass_tokens}))),
      loss_weights_(backend.allocate(f32({options.pass_tokens}))),
      losses_(backend.allocate(f32({options.pass_tokens}))) {
  compile_pass(architecture, options.recompute.value_or(Recompute::kCheap));
  if (!options.recompute && memory_bytes() > available_bytes_) compile_pass(architecture, Recompute::kLayers);
  require(memory_bytes() <= available_bytes_,
          "training needs {} of memory, {} of it for a pass of {} tokens, and {} is available; use a smaller "
          "--batch-size with --accumulate, a shorter --seq-len or a smaller model",
          format_bytes(memory_bytes()), format_bytes(pass_->working_bytes()), options.pass_tokens,
          format_bytes(available_bytes_));
}

void Trainer::compile_pass(const Architecture& architecture, Recompute recompute) {
  Graph graph;
  std::vector<Trainable> trainables;
  const auto bind_parameter = [&](const Parameter& parameter) {
    const Value weight = graph.tensor(parameters_.weight(parameter));
    if (parameter.treatment.rate != 0) trainables.push_back({weight, graph.tensor(parameters_.gradient(parameter))});
    return weight;
  };
  const Bindings bindings{.parameter = bind_parameter,
                          .balance = std::bind_front(&Balancer::bind, &balancer_, std::ref(graph))};
  const Prediction prediction = architecture.forward(Scope(graph, bindings), batch_.bind(graph));
  const Value losses = prediction.objective(graph.tensor(targets_));
  add_gradients(losses, graph.tensor(loss_weights_), trainables, recompute);
  store(graph.tensor(losses_), losses);
  pass_ = backend_->compile(std::move(graph));
  recompute_ = recompute;
}

StepResult Trainer::step(std::span<const TokenBatch> passes, int64_t number, double learning_rate) {
  StepResult result;
  int64_t targets = 0;
  for (const TokenBatch& pass : passes) {
    result.tokens += std::ssize(pass.tokens);
    targets += pass.target_count();
  }
  const double weight = 1 / static_cast<double>(std::max<int64_t>(targets, 1));
  backend_->write(loss_weights_, std::vector(batch_.capacity(), static_cast<float>(weight)));

  balancer_.begin_step(result.tokens);
  for (const TokenBatch& pass : passes) {
    batch_.write(pass.tokens, pass.lengths);
    write_padded(*backend_, targets_, pass.targets);
    pass_->run();
    const std::vector<float> losses = backend_->read(losses_);
    result.loss += weight * std::accumulate(losses.begin(), losses.end(), 0.0);
    result.operations += pass_->operations();
  }
  result.experts = balancer_.end_step();
  result.gradient_norm = optimizer_.update(number, learning_rate);
  return result;
}

std::map<std::string, Tensor> Trainer::state() const {
  std::map<std::string, Tensor> state = optimizer_.state().parts;
  state.merge(balancer_.state());
  for (const auto& [name, tensor] : parameters_.weights().parts) state["weight." + name] = tensor;
  return state;
}

int64_t Trainer::memory_bytes() const {
  int64_t largest = 0;  // Saving holds a copy of one tensor at a time.
  for (const auto& [name, tensor] : parameters_.weights().parts) largest = std::max(largest, tensor.type.bytes());
  return parameters_.weights().whole.type.bytes() + parameters_.gradients().whole.type.bytes() +
         optimizer_.state().whole.type.bytes() + std::max(pass_->working_bytes(), optimizer_.working_bytes()) + largest;
}

}  // namespace treadle
