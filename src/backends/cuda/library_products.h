// Large bfloat16 products, by cuBLASLt. The library is loaded when one is first planned, and may be missing.
#pragma once

#include "backends/cuda/launcher.h"

namespace treadle::cuda {

std::unique_ptr<Launcher> make_library_products(const Context& context);

}  // namespace treadle::cuda
