#include "generate/budget.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.h"
#include "core/units.h"

namespace treadle {

int64_t bucket_for(int64_t count) {
  return round_up(count, std::max<int64_t>(1, std::bit_floor(static_cast<uint64_t>(count)) / 8));
}

int64_t packed_bytes(const Backend& backend, const NamedTensors& weights) {
  int64_t bytes = 0;
  for (const auto& [name, weight] : weights) bytes += backend.packed_bytes(weight.type);
  return bytes;
}

void require_memory(const Backend& backend, int64_t bytes, std::string_view what) {
  const int64_t available = backend.available_bytes();
  require(bytes <= available, "{} needs {} of memory, but {} has {} free; use a smaller model or context (-c)", what,
          format_bytes(bytes), backend.id(), format_bytes(available));
}

std::unique_ptr<Program> BudgetedCompiler::compile(Graph graph, int64_t untouched_bytes) {
  std::unique_ptr<Program> program = backend_->compile(std::move(graph));
  if (const int64_t bytes = program->working_bytes(); bytes > 0) {
    require_memory(*backend_, untouched_bytes + bytes, "running the model");
  }
  return program;
}

}  // namespace treadle
