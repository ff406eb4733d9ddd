// Each group tries a range of steps, rounds its values at each, and corrects the step by least squares. The best is
// then rounded to what the block can store, and the codes are chosen for that.
#include "core/quantize.h"

#include <hwy/base.h>

#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstring>

#include "core/block_layout.h"
#include "core/codes.h"
#include "core/half.h"

namespace treadle {
namespace {

using FourFloats = float __attribute__((vector_size(16)));

float lane_sum(FourFloats lanes) { return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]); }

// A value is scale * level + offset.
struct Grid {
  float scale = 0;
  float offset = 0;
};

struct Fit {
  Grid grid;
  float error = INFINITY;

  void keep_better(const Fit& other) {
    if (other.error < error) *this = other;
  }
};

// The values that share a grid.
template <DType kType>
class ValueGroup {
 public:
  static constexpr bool kTernary = kType == DType::kTQ2_0;
  static constexpr bool kHasOffset = code_form(kType).levels == Levels::kOffset && !kTernary;
  static constexpr int kSize = kTernary ? 256 : code_form(kType).group;
  static constexpr int kZeroCode = kHasOffset ? 0 : kTernary ? 1 : 1 << (code_form(kType).bits - 1);
  // Vector kernels that move a weight's sign to the activation rely on Q8_0 having no -128.
  static constexpr float kLowest = -std::min(kZeroCode, 127);
  static constexpr float kHighest = kTernary ? 1 : (1 << code_form(kType).bits) - 1 - kZeroCode;

  // An error counts for more in a large weight, since clipping those hurts a model beyond their share of the squares.
  void load(const float* values) {
    std::memcpy(values_.data(), values, sizeof(values_));
    FourFloats squares{};
    for (const FourFloats x : values_) squares += x * x;
    const float typical = std::sqrt(lane_sum(squares) / kSize);
    FourFloats total{};
    for (size_t i = 0; i < values_.size(); ++i) {
      total += weights_[i] = typical + (values_[i] < 0 ? -values_[i] : values_[i]);
    }
    total_weight_ = lane_sum(total);
    const auto [least, most] = std::minmax_element(values, values + kSize);
    least_ = *least;
    most_ = *most;
  }

  Grid best_grid() const {
    constexpr float kNegligible = 1e-10;  // No f16 scale is this fine, and cubes of less would underflow.
    if (std::max(-least_, most_) < kNegligible) return {};
    return (kHasOffset ? search_with_offset() : search_centred()).grid;
  }

  Fit measured(Grid grid) const { return {grid, sums(grid).error}; }

  void write_codes(Grid grid, uint8_t* codes) const {
    for (const FourFloats x : values_) {
      const FourFloats code = levels(x, grid) + static_cast<float>(kZeroCode);
      for (int lane = 0; lane < 4; ++lane) *codes++ = static_cast<uint8_t>(code[lane]);
    }
  }

 private:
  // Weighted sums over levels q and residuals r.
  struct Sums {
    float error, q, qq, r, rq;
  };

  static FourFloats levels(FourFloats x, Grid grid) {
    constexpr float kRounder = 0x1.8p23F;  // Adding it leaves no bits for a fraction.
    FourFloats q = (x - grid.offset) * (grid.scale == 0 ? 0 : 1 / grid.scale);
    q = q > kLowest ? q : kLowest;
    q = q < kHighest ? q : kHighest;
    return (q + kRounder) - kRounder;
  }

  [[gnu::always_inline]] Sums sums(Grid grid) const {
    FourFloats error{}, sum_q{}, sum_qq{}, sum_r{}, sum_rq{};
    for (size_t i = 0; i < values_.size(); ++i) {
      const FourFloats q = levels(values_[i], grid);
      const FourFloats r = values_[i] - grid.offset - q * grid.scale;
      const FourFloats wq = weights_[i] * q;
      const FourFloats wr = weights_[i] * r;
      error += wr * r;
      sum_q += wq;
      sum_qq += wq * q;
      sum_r += wr;
      sum_rq += wr * q;
    }
    return {lane_sum(error), lane_sum(sum_q), lane_sum(sum_qq), lane_sum(sum_r), lane_sum(sum_rq)};
  }

  // The best grid for the levels that `grid` gives.
  Fit corrected(Grid grid) const {
    const Sums s = sums(grid);
    Grid change{s.qq > 0 ? s.rq / s.qq : 0, 0};
    if constexpr (kHasOffset) {
      const float mean_q = s.q / total_weight_;
      const float variation = s.qq - s.q * mean_q;
      if (variation > 1e-4F * s.qq) {
        const float scale = (s.rq - s.r * mean_q) / variation;
        const float offset = s.r / total_weight_ - scale * mean_q;
        if (grid.offset + offset <= kHighestOffset) change = {scale, offset};
      }
    }
    return {{grid.scale + change.scale, grid.offset + change.offset},
            s.error - change.scale * s.rq - (kHasOffset ? change.offset * s.r : 0)};
  }

  // The extreme value goes near the lowest level, as there is one more of those than of positive ones.
  Fit search_centred() const {
    const float extreme = kTernary ? -std::max(-least_, most_) : -least_ > most_ ? least_ : most_;
    // A power of two, at which ternary weights are exact.
    Fit best = measured({extreme / -std::max(1, kZeroCode / 2)});
    if (best.error == 0) return best;
    constexpr float kFirst = kTernary ? 5 : 1 - kLowest;
    constexpr float kStep = kTernary ? 0.25F : std::max(0.125F, kZeroCode / 128.0F);
    for (int trial = 0; trial <= 16; ++trial) best.keep_better(corrected({extreme / (trial * kStep - kFirst)}));
    best.keep_better(corrected(best.grid));
    return best;
  }

  // Each end of the range lies a little inside or outside the grid.
  Fit search_with_offset() const {
    const float low = std::min(least_, kHighestOffset);
    Fit best;
    for (const float below : {0.0F, -0.6F, -0.3F, 0.3F, 0.6F}) {
      for (const float above : {0.0F, -0.6F, -0.3F, 0.3F, 0.6F}) {
        const float scale = (most_ - low) / (kHighest + below + above);
        best.keep_better(corrected({scale, std::min(low + below * scale, kHighestOffset)}));
      }
    }
    best.keep_better(corrected(best.grid));
    return best;
  }

  static constexpr float kHighestOffset = block_layout(kType).elements == kSize ? kLargestHalf : 0;

  std::array<FourFloats, kSize / 4> values_;
  std::array<FourFloats, kSize / 4> weights_;
  float total_weight_;
  float least_;
  float most_;
};

// Returns what it stored.
float store_half(float value, uint8_t* out) {
  const auto half = hwy::BitCastScalar<uint16_t>(hwy::F16FromF32(std::clamp(value, -kLargestHalf, kLargestHalf)));
  std::memcpy(out, &half, sizeof(half));
  return half_to_float(half);
}

// The same for the unit of which `extreme` is `factor` times. It is rounded outward, since the f16 may be subnormal.
float store_unit(float extreme, int factor, uint8_t* out) {
  constexpr float kLeastHalf = 0x1p-24F;
  const float unit = extreme / factor;
  return store_half(std::copysign(std::ceil(std::abs(unit) / kLeastHalf) * kLeastHalf, unit), out);
}

template <DType kType>
void quantize_one_group(const float* values, uint8_t* block, uint8_t* codes) {
  ValueGroup<kType> group;
  group.load(values);
  Grid grid = group.best_grid();
  uint8_t* halves = block + block_layout(kType).scale_at;
  grid.scale = store_half(grid.scale, halves);
  if (group.kHasOffset) grid.offset = store_half(grid.offset, halves + 2);
  group.write_codes(grid, codes);
}

// The inverse of group_factors() in codes.cpp.
template <DType kType>
void store_factors(int group, int scale, int offset, uint8_t* bytes) {
  if (kType == DType::kQ6_K) {
    bytes[group] = static_cast<uint8_t>(scale);
  } else if (group < 4) {
    bytes[group] = scale;
    bytes[group + 4] = offset;
  } else {
    bytes[group + 4] = (scale & 15) | (offset & 15) << 4;
    bytes[group - 4] |= scale >> 4 << 6;
    bytes[group] |= offset >> 4 << 6;
  }
}

// Each group's grid is whole multiples of the block's units: the best of those around its own.
template <DType kType>
void quantize_groups(const float* values, uint8_t* block, uint8_t* codes) {
  using Group = ValueGroup<kType>;
  constexpr BlockLayout kLayout = block_layout(kType);
  constexpr int kGroups = kLayout.elements / Group::kSize;
  constexpr int kLeastFactor = Group::kHasOffset ? 0 : -128;
  constexpr int kMostFactor = Group::kHasOffset ? 63 : 127;
  std::array<Group, kGroups> groups;
  std::array<Grid, kGroups> grids;
  Grid extreme;
  for (int i = 0; i < kGroups; ++i) {
    groups[i].load(values + i * Group::kSize);
    grids[i] = groups[i].best_grid();
    if (std::abs(grids[i].scale) > std::abs(extreme.scale)) extreme.scale = grids[i].scale;
    extreme.offset = std::min(extreme.offset, grids[i].offset);
  }
  Grid unit{store_unit(extreme.scale, Group::kHasOffset ? kMostFactor : kLeastFactor, block + kLayout.scale_at)};
  if (Group::kHasOffset) unit.offset = -store_unit(-extreme.offset, kMostFactor, block + kLayout.scale_at + 2);

  const auto around = [&](float wanted, float step) {
    const int nearest = step == 0 ? 0 : std::clamp<int>(std::lrint(wanted / step), kLeastFactor, kMostFactor);
    const int reach = step == 0 ? 0 : 1;
    return std::pair{std::max(nearest - reach, kLeastFactor), std::min(nearest + reach, kMostFactor)};
  };
  for (int i = 0; i < kGroups; ++i) {
    const auto [first_scale, last_scale] = around(grids[i].scale, unit.scale);
    const auto [first_offset, last_offset] = around(grids[i].offset, unit.offset);
    Fit best;
    std::pair<int, int> factors;
    for (int scale = first_scale; scale <= last_scale; ++scale) {
      for (int offset = first_offset; offset <= last_offset; ++offset) {
        const Fit fit = groups[i].measured({unit.scale * scale, unit.offset * offset});
        if (fit.error < best.error) factors = {scale, offset};
        best.keep_better(fit);
      }
    }
    store_factors<kType>(i, factors.first, factors.second, block + kLayout.factors_at);
    groups[i].write_codes(best.grid, codes + i * Group::kSize);
  }
}

template <BitPlane kPlane>
void store_fields(std::span<const uint8_t> codes, int down, uint8_t* block) {
  for (int i = 0; i < std::ssize(codes); ++i) {
    const auto [byte, shift] = field_place(kPlane, i);
    block[byte] |= (codes[i] >> down & ((1 << kPlane.bits) - 1)) << shift;
  }
}

template <DType kType>
void quantize_blocks(std::span<const float> values, std::byte* out) {
  constexpr BlockLayout kLayout = block_layout(kType);
  for (size_t first = 0; first < values.size(); first += kLayout.elements, out += kLayout.bytes) {
    std::array<uint8_t, kLayout.bytes> block{};
    std::array<uint8_t, kLayout.elements> codes;
    if constexpr (ValueGroup<kType>::kSize == kLayout.elements) {
      quantize_one_group<kType>(&values[first], block.data(), codes.data());
    } else {
      quantize_groups<kType>(&values[first], block.data(), codes.data());
    }
    if constexpr (kType == DType::kQ8_0) {
      for (uint8_t& code : codes) code ^= 0x80;
    }
    store_fields<kLayout.low>(codes, 0, block.data());
    if constexpr (kLayout.high.bits > 0) store_fields<kLayout.high>(codes, kLayout.low.bits, block.data());
    std::memcpy(out, block.data(), block.size());
  }
}

using Quantizer = void (*)(std::span<const float>, std::byte*);

// Null if `dtype` is none of these.
template <DType... kTypes>
Quantizer quantizer_among(DType dtype) {
  Quantizer found = nullptr;
  ((found = dtype == kTypes ? quantize_blocks<kTypes> : found), ...);
  return found;
}

Quantizer quantizer_for(DType dtype) {
  using enum DType;
  return quantizer_among<kQ8_0, kQ4_0, kQ4_1, kQ5_0, kQ5_1, kQ4_K, kQ5_K, kQ6_K, kTQ2_0>(dtype);
}

}  // namespace

bool can_quantize(DType dtype) { return quantizer_for(dtype) != nullptr; }

void quantize(std::span<const float> values, DType dtype, std::byte* out) {
  assert(can_quantize(dtype) && values.size() % block_elements(dtype) == 0);
  quantizer_for(dtype)(values, out);
}

}  // namespace treadle
