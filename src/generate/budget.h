// Keeping the programs of one model few, and within the device's memory.
#pragma once

#include "graph/backend.h"

namespace treadle {

// The size of the program that runs `count` tokens or rows. The padding is under an eighth.
int64_t bucket_for(int64_t count);

// What one weight takes once the device has packed it.
inline int64_t packed_weight_bytes(const Backend& backend) { return backend.precision() == Precision::kF32 ? 4 : 2; }

// Throws unless the device has `bytes` free. `what` is the subject of the message.
void require_memory(const Backend& backend, int64_t bytes, std::string_view what);

// Compiles graphs that share their constants, and refuses one that would not fit.
class BudgetedCompiler {
 public:
  explicit BudgetedCompiler(Backend& backend) : backend_(&backend) {}

  // `untouched_bytes` have been allocated but take no memory yet.
  std::unique_ptr<Program> compile(Graph graph, int64_t untouched_bytes = 0);

 private:
  Backend* backend_;
  int64_t working_bytes_ = 0;
};

}  // namespace treadle
