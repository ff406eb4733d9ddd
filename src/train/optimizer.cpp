#include "train/optimizer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <utility>

#include "ops/adamw.h"
#include "ops/pointwise.h"
#include "ops/sum.h"
#include "train/orthogonalise.h"

namespace treadle {
namespace {

enum Setting : uint8_t { kRate, kClip, kMeanCorrection, kVarianceCorrection, kGradientScale, kSettings };

// Planning a program's memory is quadratic in its size, and a model may have tens of thousands of experts' matrices.
constexpr size_t kMostProgramNodes = 2000;

// Muon is for the matrices inside layers, and leaves the rest to AdamW.
OptimizerKind rule_for(const Parameter& parameter, OptimizerKind kind) {
  const bool inner_matrix =
      (parameter.role == Role::kMatrix || parameter.role == Role::kOutputMatrix) && parameter.shape.size() > 1;
  return kind == OptimizerKind::kMuon && !inner_matrix ? OptimizerKind::kAdamW : kind;
}

// A row of the embedding has a gradient only now and then, and the head has one always.
float rate_beside_muon(Role role) { return role == Role::kEmbedding ? 2 : role == Role::kHead ? 0.5 : 1; }

float rate_factor(const Parameter& parameter, OptimizerKind kind) {
  return parameter.treatment.rate * (kind == OptimizerKind::kMuon ? rate_beside_muon(parameter.role) : 1);
}

bool decays(Role role) { return role != Role::kThinMatrix && role != Role::kGain && role != Role::kBias; }

std::vector<Parameter> moments_for(const Parameters& parameters, OptimizerKind kind) {
  std::vector<Parameter> moments;
  for (const Parameter& parameter : parameters.trained()) {
    std::ranges::move(moments_of(parameter, kind), std::back_inserter(moments));
  }
  return moments;
}

// Each block is summed where it lives.
Value norm_of(Graph& graph, const FlatTensors& gradients) {
  Values sums;
  for (const FlatTensors::Block& block : gradients.blocks) {
    graph.set_layer(block.layer);
    sums.push_back(sum_of_squares(graph.tensor(block.whole)));
  }
  graph.set_layer(kNoLayer);
  return sqrt(std::accumulate(sums.begin() + 1, sums.end(), sums.front()));
}

// One parameter's update.
struct Update {
  Value weight;
  Value gradient;
  Value gradient_scale;
  Value rate;
  float weight_decay;

  Value take_gradient() const {
    const Value clipped = gradient * gradient_scale;
    fill(gradient, 0);
    return clipped;
  }
  void descend(Value direction) const { store(weight, weight - (direction + weight * weight_decay) * rate); }
};

Value advance(Value momentum, Value gradient, float beta) {
  const Value next = momentum * beta + gradient;
  store(momentum, next);
  return next;
}

// Jordan et al.'s Muon, with Nesterov momentum. The update is scaled to the size of AdamW's, as Liu et al. (2025)
// propose, so that one learning rate serves both.
void muon(const Update& update, Value momentum, float beta) {
  const Value gradient = update.take_gradient();
  const Value direction = orthogonalise(advance(momentum, gradient, beta) * beta + gradient);
  update.descend(direction * (0.2F * std::sqrt(static_cast<float>(std::max(direction.rows(), direction.columns())))));
}

}  // namespace

std::vector<Parameter> moments_of(const Parameter& parameter, OptimizerKind kind) {
  const auto moment = [&](const char* prefix) {
    return Parameter{.name = prefix + parameter.name, .shape = parameter.shape, .layer = parameter.layer};
  };
  if (rule_for(parameter, kind) == OptimizerKind::kAdamW) return {moment("mean."), moment("variance.")};
  return {moment("mean.")};
}

Optimizer::Optimizer(Backend& backend, const Parameters& parameters, const OptimizerOptions& options)
    : backend_(&backend),
      options_(options),
      state_(backend, moments_for(parameters, options.kind)),
      settings_(backend.allocate(f32({kSettings}))),
      norm_(backend.allocate(f32({}))) {
  Graph graph;
  const auto setting = [&](Setting index) { return graph.tensor(settings_.slice(index, {})); };
  const Value norm = norm_of(graph, parameters.gradients());
  store(graph.tensor(norm_), norm);
  store(setting(kGradientScale), minimum(setting(kClip) / (norm + 1e-6F), 1));
  const auto beta1 = static_cast<float>(options.beta1);
  const auto momentum = static_cast<float>(options.momentum);

  for (const Parameter& parameter : parameters.trained()) {
    const OptimizerKind rule = rule_for(parameter, options.kind);
    const float factor = rate_factor(parameter, options.kind);
    // To Muon a stack, such as the experts', is so many separate matrices.
    const Shape& whole = parameter.shape;
    const Shape shape = rule == OptimizerKind::kMuon ? Shape(whole.end() - 2, whole.end()) : whole;
    for (int64_t first = 0; first < f32(whole).size(); first += f32(shape).size()) {
      if (graph.nodes().size() > kMostProgramNodes) programs_.push_back(backend.compile(std::exchange(graph, {})));
      graph.set_layer(parameter.layer);
      const auto part = [&](const Tensor& tensor) { return graph.tensor(tensor.slice(first, shape)); };
      const auto moment = [&](const std::string& kind) { return part(state_.parts.at(kind + "." + parameter.name)); };
      const Update update{part(parameters.weight(parameter)), part(parameters.gradient(parameter)),
                          setting(kGradientScale), factor == 1 ? setting(kRate) : setting(kRate) * factor,
                          decays(parameter.role) ? static_cast<float>(options.weight_decay) : 0};
      switch (rule) {
        case OptimizerKind::kAdamW: {
          const Values changed = {update.weight, update.gradient, moment("mean"), moment("variance")};
          Values inputs = changed;
          inputs.insert(inputs.end(),
                        {update.rate, update.gradient_scale, setting(kMeanCorrection), setting(kVarianceCorrection)});
          graph.add_into(AdamW{beta1, static_cast<float>(options.beta2), 1e-8F, update.weight_decay}, inputs, changed);
          break;
        }
        case OptimizerKind::kMuon:
          muon(update, moment("mean"), momentum);
          break;
        case OptimizerKind::kSgd:
          update.descend(advance(moment("mean"), update.take_gradient(), momentum));
          break;
      }
    }
  }
  programs_.push_back(backend.compile(std::move(graph)));
}

int64_t Optimizer::working_bytes_on(const Backend& device) const {
  int64_t largest = 0;
  for (const auto& program : programs_) largest = std::max(largest, program->working_bytes_on(device));
  return largest;
}

double Optimizer::update(int64_t step, double learning_rate) {
  const auto correction = [&](double beta) { return static_cast<float>(1 / (1 - std::pow(beta, step))); };
  std::array<float, kSettings> settings{};
  settings[kRate] = static_cast<float>(learning_rate);
  settings[kClip] = options_.clip > 0 ? static_cast<float>(options_.clip) : std::numeric_limits<float>::infinity();
  settings[kMeanCorrection] = correction(options_.beta1);
  settings[kVarianceCorrection] = correction(options_.beta2);
  backend_->write(settings_, settings);
  for (const auto& program : programs_) program->run();
  return backend_->read(norm_)[0];
}

}  // namespace treadle
