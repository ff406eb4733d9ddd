// How a model names its parameters and state without knowing where they live or why it is being traced.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace treadle {

// Decides how a parameter starts, and which optimizer and weight decay it gets.
enum class Role : uint8_t {
  kEmbedding,
  kHead,
  kMatrix,        // Inside a layer.
  kOutputMatrix,  // Inside a layer, and its result joins the residual stream.
  kGain,
  kBias,
};

struct Parameter {
  std::string name;
  Shape shape;
  Role role;
};

struct Bindings {
  std::function<Value(const Parameter&)> parameter;
  // A paged cache with rows of `width`. Unset where no state is kept, as in training.
  std::function<Value(const std::string& name, int64_t width)> cache;
};

// A prefix of dotted names.
class Scope {
 public:
  Scope(Graph& graph, const Bindings& bindings) : graph_(&graph), bindings_(&bindings) {}

  Scope operator/(std::string_view name) const;

  Graph& graph() const { return *graph_; }
  // Ask for each name once, and use the value again to tie weights.
  Value parameter(std::string_view name, Shape shape, Role role) const;
  // None where no state is kept.
  Value cache(std::string_view name, int64_t width) const;

  // Calls `layer` with the scopes "0", "1" and so on. Layers are the units of recomputation.
  void for_each_layer(int64_t count, const std::function<void(const Scope&)>& layer) const;

 private:
  Graph* graph_;
  const Bindings* bindings_;
  std::string prefix_;
};

}  // namespace treadle
