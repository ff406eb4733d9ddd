#include "train/trainer.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/units.h"
#include "graph/headroom.h"
#include "ops/pointwise.h"

namespace treadle {
namespace {

// Refuses what cannot be trained, before anything is allocated for it.
std::vector<MemoryNeed> checked_lasting_needs(const Backend& backend, const Architecture& architecture,
                                              const TrainerOptions& options) {
  constexpr int64_t kMostPassTokens = 1 << 22;
  require(options.pass_tokens <= kMostPassTokens,
          "--batch-size times --seq-len is {} tokens, and the limit is {}; use a smaller batch with --accumulate",
          options.pass_tokens, kMostPassTokens);
  const std::vector<Parameter> parameters = parameters_without(architecture, options.frozen);
  std::vector<MemoryNeed> needs;
  for (const Backend* device : backend.devices()) {
    MemoryNeed& need = needs.emplace_back(MemoryNeed{device, device->available_bytes()});
    int64_t count = 0;
    for (const Parameter& parameter : parameters) {
      const TensorType type = f32(parameter.shape);
      if (device->uses_host_memory()) need.saving = std::max(need.saving, type.bytes());
      if (&backend.device_for(parameter.layer) != device) continue;
      count += type.size();
      const bool frozen = parameter.treatment.rate == 0;
      need.lasting += type.bytes() * (frozen ? 1 : 2 + std::ssize(moments_of(parameter, options.optimizer.kind)));
    }
    require(need.lasting <= need.available,
            "training {} parameters needs over {} of memory, and {} has {} available; choose a smaller model{}",
            format_count(count), format_bytes(need.lasting), device->id(), format_bytes(need.available),
            device->uses_host_memory() ? "" : " or fewer --gpu-layers");
  }
  return needs;
}

bool is_tight(const MemoryNeed& need) { return need.needed() > without_headroom(*need.device, need.available); }

}  // namespace

Trainer::Trainer(Backend& backend, const Architecture& architecture, const TrainerOptions& options)
    : backend_(&backend),
      has_frozen_base_(!options.frozen.empty()),
      memory_(checked_lasting_needs(backend, architecture, options)),
      parameters_(backend, architecture, options.frozen),
      optimizer_(backend, parameters_, options.optimizer),
      balancer_(backend),
      batch_(backend, options.pass_tokens),
      targets_(backend.allocate(i32({options.pass_tokens}))),
      loss_weights_(backend.allocate(f32({options.pass_tokens}))),
      losses_(backend.allocate(f32({options.pass_tokens}))) {
  // On a CPU cheap values cost little beside the products. On a GPU each is another pass over memory.
  compile_pass(architecture,
               options.recompute.value_or(backend.uses_host_memory() ? Recompute::kCheap : Recompute::kNothing));
  for (const Recompute more : {Recompute::kCheap, Recompute::kLayers}) {
    if (!options.recompute && more > recompute_ && std::ranges::any_of(memory_, is_tight))
      compile_pass(architecture, more);
  }
  for (const MemoryNeed& need : memory_) {
    require(need.needed() <= need.available,
            "training needs {} of memory, {} of it for a pass of {} tokens, and {} has {} available; use a smaller "
            "--batch-size with --accumulate, a shorter --seq-len or a smaller model",
            format_bytes(need.needed()), format_bytes(pass_->working_bytes_on(*need.device)), options.pass_tokens,
            need.device->id(), format_bytes(need.available));
  }
}

void Trainer::compile_pass(const Architecture& architecture, Recompute recompute) {
  Graph graph;
  std::vector<Trainable> trainables;
  Bindings bindings{.parameter = parameters_.trainable_binder(graph, trainables)};
  if (has_frozen_base_) {
    graph.mark_frozen_base();
  } else {
    bindings.balance = std::bind_front(&Balancer::bind, &balancer_, std::ref(graph));
  }
  const Prediction prediction = architecture.forward(Scope(graph, bindings), batch_.bind(graph));
  const Value losses = prediction.objective(graph.tensor(targets_));
  add_gradients(losses, graph.tensor(loss_weights_), trainables, recompute);
  store(graph.tensor(losses_), losses);
  pass_ = backend_->compile(std::move(graph));
  recompute_ = recompute;
  for (MemoryNeed& need : memory_) {
    need.passing = std::max(pass_->working_bytes_on(*need.device), optimizer_.working_bytes_on(*need.device));
  }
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
  int64_t bytes = 0;
  for (const MemoryNeed& need : memory_) bytes += need.needed();
  return bytes;
}

}  // namespace treadle
