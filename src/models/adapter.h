// Whatever changes a model without replacing it: low-rank factors, tuned rows, tuned states and control vectors.
#pragma once

#include "models/model.h"
#include "models/tuning.h"

namespace treadle {

struct Adapter {
  Tuning tuning;     // Its low ranks may be of any matrix.
  Weights weights;   // Of the parameters that the tuning adds. Empty for one that is yet to be trained.
  Weights replaced;  // Parameters of the base that it holds whole.
};

// With all its changes times `scale`.
Adapter scaled(Adapter adapter, float scale);
// The changes of both, which fit `base`.
Adapter combined(const Model& base, Adapter first, const Adapter& second);

// Applies it while the model runs, after any adapter that the model has.
Model adapted(const Model& model, const Adapter& adapter);
// The base with its adapter's changes in the weights, which are computed as they are read. Changed matrices are
// `dtype`, unless they were float32. States and control vectors cannot be merged, and are refused.
Model merged(const Model& model, DType dtype = DType::kF32);

// Some of a model's weights. They tell it from another of the same shape, however either is quantized.
std::vector<float> weight_sample(const Model& model);
// Throws unless `sample` is of `base` or of a close relative. `origin` names the adapter.
void require_same_base(const Model& base, std::span<const float> sample, std::string_view origin);

HostTensor times(const HostTensor& tensor, float scale);
// With the last two axes exchanged.
HostTensor transposed(const HostTensor& matrices);

}  // namespace treadle
