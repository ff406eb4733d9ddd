// Between parameters and the tensors of a file, as a layout says. What lies in the same order in both is not copied,
// and the rest only while it is read.
#pragma once

#include "models/file_layout.h"

namespace treadle {

// A tensor that is missing, left over or of the wrong type is an error; `origin` names the file. Shapes may differ by
// axes of size 1, and `layout` then takes the file's.
Weights take_weights(const Architecture& architecture, FileLayout& layout, NamedTensors tensors,
                     std::string_view origin);

// `weights` and `gradients` are asked by parameter name.
HostTensor stored_values(const StoredTensor& tensor, const TensorSource& weights);
HostTensor stored_gradient(const StoredTensor& tensor, const TensorSource& weights, const TensorSource& gradients);

// Gives the layout's tensors by their names, to a writer. It keeps the last parameter that it asked `weights` for,
// which the next tensor may be a part of too. `layout` must outlive it.
TensorSource stored_source(const FileLayout& layout, TensorSource weights);

}  // namespace treadle
