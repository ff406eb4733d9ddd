// Large bfloat16 products, by cuBLASLt. The library may be missing.
#pragma once

#include "backends/cuda/launcher.h"

namespace treadle::cuda {

// Its name and version, or that it is missing.
std::string describe_library();

std::unique_ptr<Launcher> make_library_products(const Context& context);

}  // namespace treadle::cuda
