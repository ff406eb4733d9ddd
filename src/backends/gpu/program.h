#pragma once

#include "backends/gpu/device.h"

namespace treadle::gpu {

std::unique_ptr<Program> compile_program(Device& device, Graph graph);

}  // namespace treadle::gpu
