#include "train/optimizer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ops/adamw.h"
#include "ops/pointwise.h"
#include "ops/sum.h"
#include "train/orthogonalise.h"

namespace treadle {
namespace {

enum Setting : uint8_t { kRate, kClip, kMeanCorrection, kVarianceCorrection, kSettings };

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

std::vector<NamedType> moments_for(const Parameters& parameters, OptimizerKind kind) {
  std::vector<NamedType> moments;
  for (const Parameter& parameter : parameters.trained()) {
    const TensorType type = f32(parameter.shape);
    moments.push_back({"mean." + parameter.name, type});
    if (rule_for(parameter, kind) == OptimizerKind::kAdamW) moments.push_back({"variance." + parameter.name, type});
  }
  return moments;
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

Optimizer::Optimizer(Backend& backend, const Parameters& parameters, const OptimizerOptions& options)
    : backend_(&backend),
      options_(options),
      state_(backend, moments_for(parameters, options.kind)),
      settings_(backend.allocate(f32({kSettings}))),
      norm_(backend.allocate(f32({}))) {
  Graph graph;
  const auto setting = [&](Setting index) { return graph.tensor(settings_.slice(index, {})); };
  const Value rate = setting(kRate);
  const Value norm = sqrt(sum_of_squares(graph.tensor(parameters.gradients().whole)));
  store(graph.tensor(norm_), norm);
  const Value gradient_scale = minimum(setting(kClip) / (norm + 1e-6F), 1);
  const auto beta1 = static_cast<float>(options.beta1);
  const auto momentum = static_cast<float>(options.momentum);

  for (const Parameter& parameter : parameters.trained()) {
    const Tensor& weight = parameters.weight(parameter);
    const Tensor& gradient = parameters.gradient(parameter);
    const Tensor& mean = state_.parts.at("mean." + parameter.name);
    const float factor = rate_factor(parameter, options.kind);
    const Value own_rate = factor == 1 ? rate : rate * factor;
    const float decay = decays(parameter.role) ? static_cast<float>(options.weight_decay) : 0;
    switch (rule_for(parameter, options.kind)) {
      case OptimizerKind::kAdamW: {
        const Values changed = {graph.tensor(weight), graph.tensor(gradient), graph.tensor(mean),
                                graph.tensor(state_.parts.at("variance." + parameter.name))};
        Values inputs = changed;
        inputs.insert(inputs.end(), {own_rate, gradient_scale, setting(kMeanCorrection), setting(kVarianceCorrection)});
        graph.add_into(AdamW{beta1, static_cast<float>(options.beta2), 1e-8F, decay}, inputs, changed);
        break;
      }
      case OptimizerKind::kMuon: {
        // A stack, such as the experts', is so many separate matrices.
        const Shape shape(parameter.shape.end() - 2, parameter.shape.end());
        for (int64_t first = 0; first < weight.type.size(); first += f32(shape).size()) {
          const auto matrix = [&](const Tensor& stack) { return graph.tensor(stack.slice(first, shape)); };
          muon({matrix(weight), matrix(gradient), gradient_scale, own_rate, decay}, matrix(mean), momentum);
        }
        break;
      }
      case OptimizerKind::kSgd: {
        const Update update{graph.tensor(weight), graph.tensor(gradient), gradient_scale, own_rate, decay};
        update.descend(advance(graph.tensor(mean), update.take_gradient(), momentum));
        break;
      }
    }
  }
  program_ = backend.compile(std::move(graph));
}

double Optimizer::update(int64_t step, double learning_rate) {
  const auto correction = [&](double beta) { return static_cast<float>(1 / (1 - std::pow(beta, step))); };
  std::array<float, kSettings> settings{};
  settings[kRate] = static_cast<float>(learning_rate);
  settings[kClip] = options_.clip > 0 ? static_cast<float>(options_.clip) : std::numeric_limits<float>::infinity();
  settings[kMeanCorrection] = correction(options_.beta1);
  settings[kVarianceCorrection] = correction(options_.beta2);
  backend_->write(settings_, settings);
  program_->run();
  return backend_->read(norm_)[0];
}

}  // namespace treadle
