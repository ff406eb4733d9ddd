#include "train/balancer.h"

#include <algorithm>
#include <numeric>

namespace treadle {
namespace {

constexpr float kBiasStep = 0.001;  // DeepSeek-V3's.

// Each expert's rows, over those of an even share. All are zero where nothing was routed.
std::vector<float> relative_loads(std::vector<float> rows) {
  const double even = std::accumulate(rows.begin(), rows.end(), 0.0) / static_cast<double>(rows.size());
  for (float& load : rows) load = even > 0 ? static_cast<float>(load / even) : 0;
  return rows;
}

}  // namespace

Balance Balancer::bind(Graph& graph, const std::string& name, const Router& router) {
  if (!routers_.contains(name)) {
    Balanced added{.load = backend_->allocate_for(graph.layer(), f32({router.experts})),
                   .loss_weight = router.loss_weight};
    if (router.bias) {
      added.bias = graph[router.bias.id].tensor;
    } else if (router.loss_weight != 0) {
      added.prices = backend_->allocate_for(graph.layer(), added.load.type);
    }
    routers_.emplace(name, std::move(added));
  }
  const Balanced& balanced = routers_.at(name);
  return {graph.tensor(balanced.load), balanced.prices ? graph.tensor(*balanced.prices) : Value{}};
}

// The Switch Transformer's loss is weight * Σ_e (e's relative load) * (e's mean probability), and its gradient goes
// through the probabilities alone. This step's loads are known only after its last pass, so the last step's stand in.
void Balancer::begin_step(int64_t tokens) {
  for (const auto& [name, router] : routers_) {
    if (router.prices) {
      std::vector<float> prices = relative_loads(backend_->read(router.load));
      for (float& price : prices) price *= router.loss_weight / static_cast<float>(std::max<int64_t>(tokens, 1));
      backend_->write(*router.prices, prices);
    }
    backend_->write(router.load, std::vector<float>(router.load.type.size()));
  }
}

std::optional<ExpertLoad> Balancer::end_step() {
  if (routers_.empty()) return std::nullopt;
  ExpertLoad report;
  for (const auto& [name, router] : routers_) {
    const std::vector<float> loads = relative_loads(backend_->read(router.load));
    const float busiest = std::ranges::max(loads);
    report.busiest = std::max<double>(report.busiest, busiest);
    report.idle += std::ranges::count(loads, 0.0F);
    if (!router.bias || busiest == 0) continue;
    std::vector<float> bias = backend_->read(*router.bias);
    for (size_t i = 0; i < bias.size(); ++i) {
      if (loads[i] != 1) bias[i] += loads[i] < 1 ? kBiasStep : -kBiasStep;
    }
    backend_->write(*router.bias, bias);
  }
  return report;
}

std::map<std::string, Tensor> Balancer::state() const {
  std::map<std::string, Tensor> state;
  for (const auto& [name, router] : routers_) state["load." + name] = router.load;
  return state;
}

}  // namespace treadle
