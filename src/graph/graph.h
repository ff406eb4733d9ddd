// A traced computation: nodes that run in order, over values of three kinds.
//
//   temporary   written by exactly one node; the backend decides where it lives, if anywhere
//   tensor      device memory that outlives a run: inputs, results, trained parameters, state
//   constant    host data that never changes, which the backend may re-encode and pack
//
// A run's only effect is what it writes to tensors. A node sees a tensor as the nodes before it left it.
#pragma once

#include <optional>
#include <vector>

#include "core/host_tensor.h"
#include "graph/op.h"
#include "graph/tensor.h"

namespace treadle {

struct ValueInfo {
  TensorType type;
  std::optional<Tensor> tensor;
  std::optional<HostTensor> constant;

  bool is_temporary() const { return !tensor && !constant; }
};

// Layers count from 0.
inline constexpr int kNoLayer = -1;       // The head, and whatever is no part of a model.
inline constexpr int kBeforeLayers = -2;  // What a model does before its first layer.

struct Node {
  Op op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  int layer = kNoLayer;      // The model layer that traced it.
  bool accumulates = false;  // The operation's accumulated output is a tensor that it adds to.
};

// Values point at their graph, so it stays in place while they are in use.
class Graph {
 public:
  Value tensor(const Tensor& tensor);
  Value constant(const HostTensor& constant);
  Value temporary(const TensorType& type);

  // Adds a node and returns its outputs.
  Values add(const Op& op, const Values& inputs);
  // Adds a node that writes to tensors, which may be among its inputs.
  void add_into(const Op& op, const Values& inputs, const Values& outputs);
  // For an operation that can keep a state: unless `state` is none, that tensor is its last input and its last output.
  Values add_with_state(const Op& op, Values inputs, Value state);

  // Marks the nodes added from now on.
  void set_layer(int layer) { layer_ = layer; }
  int layer() const { return layer_; }

  // Says that it trains an adapter. Unless float32 was asked for, a backend may then multiply by constants in bytes,
  // and keep in 16 bits what waits from the forward pass until the backward one.
  void mark_frozen_base() { has_frozen_base_ = true; }
  bool has_frozen_base() const { return has_frozen_base_; }

  const ValueInfo& operator[](ValueId id) const { return values_[id]; }
  int64_t value_count() const { return std::ssize(values_); }
  Values values(const std::vector<ValueId>& ids);

  // Passes rewrite the nodes. Values keep their ids.
  std::vector<Node>& nodes() { return nodes_; }
  const std::vector<Node>& nodes() const { return nodes_; }

  // Whether two values are, or may share, the same memory.
  bool alias(ValueId a, ValueId b) const;
  // Whether swapping two nodes could change a result.
  bool conflict(const Node& a, const Node& b) const;
  // For each value, how many times nodes read it.
  std::vector<int> use_counts() const;

 private:
  Value add_value(ValueInfo info);

  std::vector<ValueInfo> values_;
  std::vector<Node> nodes_;
  int layer_ = kNoLayer;
  bool has_frozen_base_ = false;
};

// Adds a node to the graph of its inputs.
inline Values trace(const Op& op, const Values& inputs) { return inputs.front().graph->add(op, inputs); }

}  // namespace treadle
