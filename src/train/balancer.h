// Keeps the experts' loads even. It acts between steps, on counts from all of a step's passes, so the result does not
// depend on how a step is cut into passes.
#pragma once

#include <map>
#include <optional>

#include "graph/backend.h"
#include "layers/scope.h"
#include "report/history.h"

namespace treadle {

class Balancer {
 public:
  explicit Balancer(Backend& backend) : backend_(&backend) {}

  // For Bindings::balance. A router's bias must be a tensor.
  Balance bind(Graph& graph, const std::string& name, const Router& router);

  // Sets the prices from the last step's loads, and starts to count this one's.
  void begin_step(int64_t tokens);
  // Moves the biases. None for a model without experts.
  std::optional<ExpertLoad> end_step();

  // The last step's loads, by names such as "load.<router>".
  std::map<std::string, Tensor> state() const;

 private:
  struct Balanced {
    Tensor load;
    std::optional<Tensor> bias;
    std::optional<Tensor> prices;
    float loss_weight;
  };

  Backend* backend_;
  std::map<std::string, Balanced> routers_;
};

}  // namespace treadle
