// How a file format names and arranges a model's parameters. One description serves reading and writing.
#pragma once

#include "formats/named_tensors.h"
#include "models/architecture.h"

namespace treadle {

// By parameter name, with each parameter's shape, in any floating-point encoding.
using Weights = NamedTensors;

struct StoredAs {
  std::string name;
  // If positive, the rows form heads of this size, and the file keeps the two rows that RoPE turns together next to
  // each other instead of half a head apart.
  int64_t paired_head_dim = 0;

  HostTensor to_file(const HostTensor& parameter) const;
  HostTensor from_file(const HostTensor& stored) const;
};

using FileLayout = std::function<StoredAs(const Parameter&)>;

// Parameters have transformers' names and arrangement.
inline StoredAs hugging_face_layout(const Parameter& parameter) { return {parameter.name}; }

// A tensor that is missing, left over or of the wrong type is an error. `origin` names the file.
Weights take_weights(const Architecture& architecture, const FileLayout& layout, NamedTensors tensors,
                     std::string_view origin);

}  // namespace treadle
