// How a model names its parameters and state without knowing where they live or why it is being traced.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "graph/graph.h"
#include "layers/start.h"

namespace treadle {

// Decides how a parameter starts, and which optimizer and weight decay it gets.
enum class Role : uint8_t {
  kEmbedding,
  kHead,
  kMatrix,        // Inside a layer.
  kOutputMatrix,  // Inside a layer, and its result joins the residual stream.
  kThinMatrix,    // Low-rank factors, taps and routers: neither orthogonalised nor decayed.
  kGain,
  kBias,  // And any other vector.
};

// What an architecture's authors ask for, where that is not what the role gives.
struct Treatment {
  Start start;
  float rate = 1;  // Times the learning rate. Zero for a parameter that has no gradient.
};

struct Parameter {
  std::string name;
  Shape shape;
  Role role;
  Treatment treatment;
  int layer = kNoLayer;  // The first that reads it. It is known only after a trace, as in Architecture::parameters().
};

// What chooses among experts.
struct Router {
  int64_t experts;
  Value bias;         // If it has one, moving that evens out the load.
  float loss_weight;  // Otherwise a loss does.
};

// Tensors, [experts], through which training sees and steers a router. Either may be none.
struct Balance {
  Value load;    // Each pass adds how many tokens chose each expert.
  Value prices;  // The balancing loss's gradient with respect to any token's probabilities.
};

struct Bindings {
  std::function<Value(const Parameter&)> parameter;
  // A paged cache with rows of `width`. Unset where no state is kept, as in training.
  std::function<Value(const std::string& name, int64_t width)> cache;
  // A recurrent state, [slots, width]. Unset likewise.
  std::function<Value(const std::string& name, int64_t width)> state;
  // Set only in training.
  std::function<Balance(const std::string& name, const Router&)> balance;
};

// A prefix of dotted names.
class Scope {
 public:
  Scope(Graph& graph, const Bindings& bindings) : graph_(&graph), bindings_(&bindings) {}

  Scope operator/(std::string_view name) const;

  // In it, matrices that ask for no start of their own start normal. Zero leaves them to their roles.
  Scope with_normal_matrices(double deviation) const;

  Graph& graph() const { return *graph_; }
  const Bindings& bindings() const { return *bindings_; }
  // Ask for each name once, and use the value again to tie weights.
  Value parameter(std::string_view name, Shape shape, Role role, Treatment treatment = {}) const;
  // Each is none where no state is kept.
  Value cache(std::string_view name, int64_t width) const;
  Value state(std::string_view name, int64_t width) const;
  // For the router that this scope names.
  Balance balance(const Router& router) const;

  // Calls `layer` with the scopes "0", "1" and so on. Layers are the units of recomputation and placement.
  void for_each_layer(int64_t count, const std::function<void(const Scope&, int64_t index)>& layer) const;

 private:
  Graph* graph_;
  const Bindings* bindings_;
  std::string prefix_;
  double start_deviation_ = 0;
};

}  // namespace treadle
