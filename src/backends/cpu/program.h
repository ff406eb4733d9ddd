#pragma once

#include "backends/cpu/device.h"

namespace treadle::cpu {

// Fuses the graph, gives each node to its kernel and plans the memory.
std::unique_ptr<Program> compile_program(Device& device, Graph graph);

}  // namespace treadle::cpu
