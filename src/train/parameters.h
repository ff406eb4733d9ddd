// The parameters being trained, and their gradients, each kind in a few flat tensors.
#pragma once

#include <map>

#include "core/random.h"
#include "generate/binder.h"
#include "graph/backend.h"
#include "passes/gradients.h"

namespace treadle {

// A float32 tensor with each parameter's name and shape, on its layer's device. Neighbours there share a buffer, as
// many as fit in one. Each starts on a cache line, and the gaps stay zero.
struct FlatTensors {
  struct Block {
    Tensor whole;
    int layer;  // Of its first part.
  };

  FlatTensors(Backend& backend, std::span<const Parameter> entries);

  std::vector<Block> blocks;
  std::map<std::string, Tensor> parts;
};

class Parameters {
 public:
  // Everything starts at zero. Those in `frozen` stay constants, in their own encodings, and are in no list here.
  Parameters(Backend& backend, const Architecture& architecture, Weights frozen = {});

  const std::vector<Parameter>& list() const { return list_; }
  // Those whose rate is not zero. Only they have a gradient.
  const std::vector<Parameter>& trained() const { return trained_; }
  const FlatTensors& weights() const { return weights_; }
  const FlatTensors& gradients() const { return gradients_; }
  const Tensor& weight(const Parameter& parameter) const { return weights_.parts.at(parameter.name); }
  const Tensor& gradient(const Parameter& parameter) const { return gradients_.parts.at(parameter.name); }

  // From `weights`. What they lack starts fresh, and depends only on `random` and its name.
  void start_from(const Weights& weights, Random random);

  // Both give the weights as they are at the time, and must not outlive this object.
  Binder binder() const;
  TensorSource source() const;
  // For Bindings::parameter in a graph that will be differentiated. It adds those with a gradient to `trainables`.
  std::function<Value(const Parameter&)> trainable_binder(Graph& graph, std::vector<Trainable>& trainables) const;

 private:
  Backend* backend_;
  Weights frozen_;
  std::vector<Parameter> list_;
  std::vector<Parameter> trained_;
  FlatTensors weights_;
  FlatTensors gradients_;
};

std::vector<Parameter> parameters_without(const Architecture& architecture, const Weights& frozen);

// Copies a piece at a time, so that `values` need never be resident whole.
void upload(Backend& backend, const Tensor& tensor, const HostTensor& values);
HostTensor download(Backend& backend, const Tensor& tensor);

}  // namespace treadle
