// Cached rows: narrowing, widening, and the products of a few queries with rows that are read only once.
#if defined(TREADLE_SIMD_CACHE) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_SIMD_CACHE
#undef TREADLE_SIMD_CACHE
#else
#define TREADLE_SIMD_CACHE
#endif

#include <hwy/cache_control.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {

struct FloatCache {
  using Element = float;

  static HWY_INLINE Floats load(auto at, const float* row) { return at.load(row); }
  static HWY_INLINE void store(auto at, Floats x, float* row) { at.store(x, row); }
};

struct HalfCache {
  using Element = uint16_t;
  static constexpr hn::Rebind<uint16_t, hn::ScalableTag<float>> kBits{};
  static constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kHalves{};

  static HWY_INLINE Floats load(auto at, const uint16_t* row) {
    return hn::PromoteTo(kFloats, hn::BitCast(kHalves, at.load(kBits, row)));
  }
  static HWY_INLINE void store(auto at, Floats x, uint16_t* row) {
    const Floats largest = splat(hwy::ConvertScalarTo<float>(hwy::HighestValue<hwy::float16_t>()));
    const Floats limited = hn::IfThenElse(hn::Gt(hn::Abs(x), largest), hn::CopySignToAbs(largest, x), x);
    at.store(hn::BitCast(kBits, hn::DemoteTo(kHalves, limited)), kBits, row);
  }
};

template <class Cache>
HWY_INLINE Matrix<const typename Cache::Element> elements_of(CachedRows rows) {
  using Element = Cache::Element;
  constexpr int64_t kBytes = sizeof(Element);
  return {reinterpret_cast<const Element*>(rows.data), rows.rows, rows.columns / kBytes, rows.stride / kBytes};
}

template <class Cache>
void narrow_row(const float* x, std::byte* out, int64_t count) {
  auto* row = reinterpret_cast<Cache::Element*>(out);
  for_each_vector(count, [=](auto at) HWY_ATTR { Cache::store(at, at.load(x), row); });
}

template <class Cache>
void widen_rows(CachedRows cached, Matrix<float> out) {
  constexpr int64_t kAhead = 16;  // One head's rows are too far apart for the hardware's prefetcher.
  const auto rows = elements_of<Cache>(cached);
  for (int64_t row = 0; row < rows.rows; ++row) {
    for_each_vector(rows.columns, [from = rows.row(row), to = out.row(row), &rows](auto at) HWY_ATTR {
      hwy::Prefetch(from + kAhead * rows.stride + at.index);
      at.store(Cache::load(at, from), to);
    });
  }
}

// A tile of sums is up to kTileVectors queries by this many keys, or vectors of values.
inline constexpr int kCacheTile = 4;

// Fetches as much as a tile's step reads.
template <class Cache>
HWY_INLINE void fetch_step(const std::byte*& ahead) {
  constexpr int64_t kBytes = kCacheTile * kLanes * sizeof(typename Cache::Element);
  HWY_UNROLL(4)
  for (int64_t line = 0; line < kBytes; line += kLineFloats * sizeof(float)) hwy::Prefetch(ahead + line);
  ahead += kBytes;
}

template <class Vector>
HWY_INLINE hn::Vec128<float> sum_blocks(Vector x) {
  if constexpr (hn::MaxLanes(hn::DFromV<Vector>()) == 4) {
    return x;
  } else {
    const hn::Half<hn::DFromV<Vector>> half;
    return sum_blocks(hn::Add(hn::LowerHalf(half, x), hn::UpperHalf(half, x)));
  }
}

// Lane i is the sum of the lanes of x[i].
HWY_INLINE hn::Vec128<float> sum_each(const Floats (&x)[kCacheTile]) {
  const hn::ScalableTag<uint64_t> pairs;
  const auto fold = [&](Floats a, Floats b) HWY_ATTR {
    return hn::BitCast(pairs, hn::Add(hn::InterleaveLower(kFloats, a, b), hn::InterleaveUpper(kFloats, a, b)));
  };
  const auto ab = fold(x[0], x[1]);
  const auto cd = fold(x[2], x[3]);
  return sum_blocks(hn::Add(hn::BitCast(kFloats, hn::InterleaveLower(pairs, ab, cd)),
                            hn::BitCast(kFloats, hn::InterleaveUpper(pairs, ab, cd))));
}

// Calls visit(first, count) for runs of queries, where `count` is a compile-time constant.
template <int kCount = kTileVectors, class Visit>
HWY_INLINE void for_each_query_run(int64_t first, int64_t end, Visit visit) {
  for (; first + kCount <= end; first += kCount) visit(first, std::integral_constant<int, kCount>());
  if constexpr (kCount > 1) for_each_query_run<kCount - 1>(first, end, visit);
}

template <class Cache, int kQueries>
HWY_INLINE void score_run(Matrix<const float> queries, CachedRows cached, float scale, Matrix<float> scores,
                          const std::byte* ahead) {
  const auto keys = elements_of<Cache>(cached);
  const hn::Full128<float> four;
  for (int64_t first = 0; first < keys.rows; first += kCacheTile) {
    const typename Cache::Element* rows[kCacheTile];
    Floats sums[kQueries][kCacheTile];
    HWY_UNROLL(4)
    for (int key = 0; key < kCacheTile; ++key) {
      rows[key] = keys.row(std::min(first + key, keys.rows - 1));
      HWY_UNROLL(4)
      for (auto& row : sums) row[key] = splat(0);
    }
    const auto step = [&](auto at) __attribute__((always_inline)) HWY_ATTR {
      fetch_step<Cache>(ahead);
      Floats q[kQueries];
      HWY_UNROLL(4)
      for (int i = 0; i < kQueries; ++i) q[i] = at.load(queries.row(i));
      HWY_UNROLL(4)
      for (int key = 0; key < kCacheTile; ++key) {
        const Floats k = Cache::load(at, rows[key]);
        HWY_UNROLL(4)
        for (int i = 0; i < kQueries; ++i) sums[i][key] = hn::MulAdd(q[i], k, sums[i][key]);
      }
    };
    for_each_vector(keys.columns, step);
    HWY_UNROLL(4)
    for (int i = 0; i < kQueries; ++i) {
      hn::StoreU(hn::Mul(sum_each(sums[i]), hn::Set(four, scale)), four, &scores(i, first));
    }
  }
}

template <class Cache>
void score_rows(const Matrix<const float>& queries, const CachedRows& keys, float scale, const Matrix<float>& scores,
                const std::byte* ahead) {
  for_each_query_run(0, queries.rows, [&](int64_t first, auto count) __attribute__((always_inline)) HWY_ATTR {
    score_run<Cache, count>(queries.row_block(first, count), keys, scale, scores.row_block(first, count), ahead);
  });
}

// For kVectors vectors of columns, from `at` on.
template <class Cache, int kQueries, int kVectors>
HWY_INLINE void mix_tile(Matrix<const float> weights, Matrix<const typename Cache::Element> values, auto at,
                         Matrix<float> mixed, const std::byte*& ahead) {
  Floats sums[kQueries][kVectors];
  HWY_UNROLL(4)
  for (int i = 0; i < kQueries; ++i) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) sums[i][v] = at.load(mixed.row(i) + v * kLanes);
  }
  for (int64_t key = 0; key < values.rows; ++key) {
    if (kVectors == kCacheTile || key % kCacheTile == 0) fetch_step<Cache>(ahead);
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      const Floats value = Cache::load(at, values.row(key) + v * kLanes);
      HWY_UNROLL(4)
      for (int i = 0; i < kQueries; ++i) sums[i][v] = hn::MulAdd(splat(weights(i, key)), value, sums[i][v]);
    }
  }
  HWY_UNROLL(4)
  for (int i = 0; i < kQueries; ++i) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) at.store(sums[i][v], mixed.row(i) + v * kLanes);
  }
}

template <class Cache, int kQueries>
HWY_INLINE void mix_run(Matrix<const float> weights, CachedRows cached, Matrix<float> mixed, const std::byte* ahead) {
  const auto values = elements_of<Cache>(cached);
  int64_t column = 0;
  for (; column + kCacheTile * kLanes <= values.columns; column += kCacheTile * kLanes) {
    mix_tile<Cache, kQueries, kCacheTile>(weights, values, Place<true>{column}, mixed, ahead);
  }
  for (; column < values.columns; column += kLanes) {
    const Place<false> part{column, std::min(kLanes, values.columns - column)};
    mix_tile<Cache, kQueries, 1>(weights, values, part, mixed, ahead);
  }
}

template <class Cache>
void mix_rows(const Matrix<const float>& weights, const CachedRows& values, const Matrix<float>& mixed,
              const std::byte* ahead) {
  for_each_query_run(0, mixed.rows, [&](int64_t first, auto count) __attribute__((always_inline)) HWY_ATTR {
    mix_run<Cache, count>(weights.row_block(first, count), values, mixed.row_block(first, count), ahead);
  });
}

template <class Cache>
CacheRoutines cache_routines() {
  return {sizeof(typename Cache::Element), narrow_row<Cache>, widen_rows<Cache>, score_rows<Cache>, mix_rows<Cache>};
}

}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
