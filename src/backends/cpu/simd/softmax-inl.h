// The softmax over a tile of attention scores. Lanes are queries, so nothing is reduced across a vector.
#if defined(TREADLE_SIMD_SOFTMAX) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_SIMD_SOFTMAX
#undef TREADLE_SIMD_SOFTMAX
#else
#define TREADLE_SIMD_SOFTMAX
#endif

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {

HWY_INLINE Floats capped_score(const ScoreTile& tile, Floats dot_product) {
  if (tile.soft_cap == 0) return hn::Mul(dot_product, splat(tile.scale));
  return hn::Mul(tanh(hn::Mul(dot_product, splat(tile.scale / tile.soft_cap))), splat(tile.soft_cap));
}

// Minus infinity where the queries from `query` on do not see the key in `row`.
HWY_INLINE Floats masked(const ScoreTile& tile, int64_t row, int64_t query, Floats score) {
  const Ints key = hn::Set(kInts, tile.first_key + static_cast<int32_t>(row));
  const auto seen =
      hn::AndNot(hn::Lt(key, hn::LoadU(kInts, tile.begin + query)), hn::Lt(key, hn::LoadU(kInts, tile.end + query)));
  return hn::IfThenElse(hn::RebindMask(kFloats, seen), score, splat(-std::numeric_limits<float>::infinity()));
}

// Whether each of the queries from `query` on sees every key of the tile.
HWY_INLINE bool sees_all(const ScoreTile& tile, int64_t query) {
  const Ints first = hn::Set(kInts, tile.first_key);
  const Ints end = hn::Set(kInts, tile.first_key + static_cast<int32_t>(tile.scores.rows));
  return hn::AllFalse(kInts, hn::Or(hn::Lt(first, hn::LoadU(kInts, tile.begin + query)),
                                    hn::Lt(hn::LoadU(kInts, tile.end + query), end)));
}

inline void softmax_tile(const ScoreTile& given, float* largest, float* sum, float* rescale) {
  const ScoreTile tile = given;  // A copy cannot alias the scores.
  for (int64_t query = 0; query < tile.scores.columns; query += kLanes) {
    const Floats before = load(largest + query);
    Floats most = before;
    const auto replace_by = [&](auto score_of) HWY_ATTR {
      HWY_UNROLL(4)
      for (int64_t row = 0; row < tile.scores.rows; ++row) {
        float* at = &tile.scores(row, query);
        const Floats score = score_of(row, load(at));
        store(score, at);
        most = hn::Max(most, score);
      }
    };
    if (tile.soft_cap == 0 && sees_all(tile, query)) {
      replace_by([scale = splat(tile.scale)](int64_t /*row*/, Floats dot) HWY_ATTR { return hn::Mul(dot, scale); });
    } else {
      replace_by([&](int64_t row, Floats dot) HWY_ATTR { return masked(tile, row, query, capped_score(tile, dot)); });
    }
    const Floats factor = exp(hn::Sub(before, most));
    Floats total = hn::Mul(load(sum + query), factor);
    HWY_UNROLL(2)
    for (int64_t row = 0; row < tile.scores.rows; ++row) {
      float* at = &tile.scores(row, query);
      const Floats weight = exp(hn::Sub(load(at), most));
      store(weight, at);
      total = hn::Add(total, weight);
    }
    store(most, largest + query);
    store(total, sum + query);
    store(factor, rescale + query);
  }
}

inline void softmax_gradient_tile(const ScoreTile& given, const float* log_sum, const float* mean_gradient,
                                  float* gradients) {
  const ScoreTile tile = given;
  for (int64_t query = 0; query < tile.scores.columns; query += kLanes) {
    const Floats log_total = load(log_sum + query);
    const Floats mean = load(mean_gradient + query);
    for (int64_t row = 0; row < tile.scores.rows; ++row) {
      const int64_t index = row * tile.scores.stride + query;
      const Floats score = capped_score(tile, load(tile.scores.data + index));
      const Floats probability = exp(hn::Sub(masked(tile, row, query, score), log_total));
      Floats slope = splat(tile.scale);
      if (tile.soft_cap != 0) {
        slope = hn::NegMulAdd(hn::Mul(score, score), splat(tile.scale / (tile.soft_cap * tile.soft_cap)), slope);
      }
      store(probability, tile.scores.data + index);
      store(hn::Mul(hn::Mul(probability, slope), hn::Sub(load(gradients + index), mean)), gradients + index);
    }
  }
}

}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
