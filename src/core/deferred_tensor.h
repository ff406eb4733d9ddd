#pragma once

#include <functional>

#include "core/host_tensor.h"

namespace treadle {

// A tensor that takes memory only while it is in use, as a mapped one does. `fill` writes all its bytes when one is
// first read, and again if one is read after the tensor's end was released. It must not throw.
HostTensor deferred_tensor(TensorType type, std::function<void(std::byte*)> fill);

}  // namespace treadle
