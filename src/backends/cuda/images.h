// The kernels' machine code, embedded in the program.
#pragma once

#include <string_view>

namespace treadle::cuda {

// A compressed fatbin, with every variant for every architecture. Null if there is no such kernel.
const void* image_of(std::string_view kernel);

}  // namespace treadle::cuda
