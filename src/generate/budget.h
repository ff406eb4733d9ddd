// Keeping the programs of one model few, and within the device's memory.
#pragma once

#include "formats/named_tensors.h"
#include "models/outline.h"

namespace treadle {

// The size of the program that runs `count` tokens or rows. The padding is under an eighth.
int64_t bucket_for(int64_t count);

using DeviceBytes = std::map<const Backend*, int64_t>;

// What the weights take once their devices have packed them.
int64_t packed_bytes(const Backend& backend, const Outline& outline, const NamedTensors& weights);

// Throws unless each of the backend's devices has its `bytes` free. `what` is the subject of the message.
void require_memory(const Backend& backend, const std::function<int64_t(const Backend& device)>& bytes,
                    std::string_view what);

// Refuses a program that would not fit.
class BudgetedCompiler {
 public:
  explicit BudgetedCompiler(Backend& backend) : backend_(&backend) {}

  // `untouched_bytes` have been allocated but take no memory yet.
  std::unique_ptr<Program> compile(Graph graph, DeviceBytes untouched_bytes = {});

 private:
  Backend* backend_;
};

}  // namespace treadle
