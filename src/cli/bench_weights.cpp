#include "cli/bench_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "core/arithmetic.h"
#include "core/random.h"

namespace treadle {
namespace {

constexpr int64_t kStartGap = 256;             // Whole blocks of any type.
constexpr int64_t kPeriod = 1021 * kStartGap;  // A prime, so that rows seldom repeat.

// What parameters must have in common to share their numbers.
struct Kind {
  DType dtype;
  int64_t columns;
  bool is_gain;

  auto operator<=>(const Kind&) const = default;
};

Kind kind_of(const Parameter& parameter, DType matrix_type) {
  const int64_t columns = f32(parameter.shape).columns();
  const bool is_large = parameter.role < Role::kThinMatrix;
  const DType dtype = !is_large ? DType::kF32 : columns % block_elements(matrix_type) == 0 ? matrix_type : DType::kF16;
  return {dtype, columns, parameter.role == Role::kGain};
}

struct Pool final : HostMemory {
  Pool(const Kind& kind, int64_t count, Random random) : bytes(bytes_for(kind.dtype, count)) {
    const double spread = std::sqrt(12.0 / kind.columns);  // For a variance of 1 / columns.
    std::vector<float> values(std::min(count, kPeriod));
    for (size_t i = 0; i < values.size(); ++i) values[i] = (kind.is_gain ? 1 : 0) + spread * (random.uniform(i) - 0.5);
    encode_floats(values, kind.dtype, bytes.data());
    const size_t period = bytes_for(kind.dtype, kPeriod);
    for (size_t at = period; at < bytes.size(); at += period) {
      std::memcpy(&bytes[at], bytes.data(), std::min(period, bytes.size() - at));
    }
  }

  std::vector<std::byte> bytes;
};

}  // namespace

Weights overlapping_weights(const Architecture& architecture, DType matrix_type, uint64_t seed) {
  std::map<Kind, std::vector<Parameter>> kinds;
  for (const Parameter& parameter : architecture.parameters()) {
    kinds[kind_of(parameter, matrix_type)].push_back(parameter);
  }
  Weights weights;
  for (const auto& [kind, parameters] : kinds) {
    int64_t largest = 0;
    for (const Parameter& parameter : parameters) largest = std::max(largest, f32(parameter.shape).size());
    const int64_t count = round_up(largest, kStartGap) + std::ssize(parameters) * kStartGap;
    const auto pool = std::make_shared<Pool>(kind, count, Random(seed).stream(parameters.front().name));
    for (const std::byte* start = pool->bytes.data(); const Parameter& parameter : parameters) {
      weights[parameter.name] = {{kind.dtype, parameter.shape}, start, pool};
      start += bytes_for(kind.dtype, kStartGap);
    }
  }
  return weights;
}

}  // namespace treadle
