// Keeping the programs of one model few, and within the device's memory.
#pragma once

#include "formats/named_tensors.h"
#include "graph/backend.h"

namespace treadle {

// The size of the program that runs `count` tokens or rows. The padding is under an eighth.
int64_t bucket_for(int64_t count);

// What the weights take once the device has packed them.
int64_t packed_bytes(const Backend& backend, const NamedTensors& weights);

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
};

}  // namespace treadle
