#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {

void add_steps(Plan& /*plan*/, const Node& /*node*/, const HeadwiseMatMul& /*op*/) { fail("no kernel yet"); }

}  // namespace treadle::cpu
