// The learning rate over a run.
#pragma once

#include <cstdint>
#include <optional>

#include "core/names.h"

namespace treadle {

// How the rate falls to its floor at the run's end.
enum class Decay : uint8_t {
  kWsd,  // Level, and then in a straight line over the last part.
  kLinear,
  kCosine,
  kConstant,  // It does not.
};

template <>
struct Names<Decay> {
  static constexpr std::string_view kKind = "schedule";
  static constexpr std::array<std::string_view, 4> kAll = {"wsd", "linear", "cosine", "constant"};
};

struct Schedule {
  double peak = 0;
  Decay decay = Decay::kWsd;
  std::optional<int64_t> warmup_steps;  // None for a fixed share of the run.
  double floor = 0;                     // As a share of the peak.

  // For step `number`, counted from 1, which spans the shares of the run from `from` to `to`. Working in shares lets
  // one schedule fit steps, epochs or time.
  double rate(int64_t number, double from, double to) const;
};

}  // namespace treadle
