#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {

void add_steps(Plan& /*plan*/, const Node& /*node*/, const Scan& /*op*/) { fail("no kernel yet"); }
void add_steps(Plan& /*plan*/, const Node& /*node*/, const ScanGradient& /*op*/) { fail("no kernel yet"); }

}  // namespace treadle::cpu
