// What every file of weights is: tensors with names.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "core/host_tensor.h"
#include "core/output_file.h"

namespace treadle {

using NamedTensors = std::map<std::string, HostTensor>;

struct NamedType {
  std::string name;
  TensorType type;
};

// A writer asks for each tensor once and drops it before asking for the next, so only one need be in memory. The
// tensor has the shape that was announced; any encoding but i32 is converted to the announced one.
using TensorSource = std::function<HostTensor(const std::string& name)>;

// Appends the elements of `source(entry.name)`. A finite value that the encoding cannot hold is an error, and so is
// quantizing one that is not finite.
void write_elements(OutputFile& file, const NamedType& entry, const TensorSource& source, int threads = 1);

}  // namespace treadle
