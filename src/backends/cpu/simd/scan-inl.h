// The scan, a chunk at a time, so that nearly all of its arithmetic is matrix products.
//
// The decay between two tokens of a chunk is only ever built by multiplying the decays in between, each at most 1.
// Nothing is divided by a decay, so nothing overflows however strong they are.
#if defined(TREADLE_SIMD_SCAN) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_SIMD_SCAN
#undef TREADLE_SIMD_SCAN
#else
#define TREADLE_SIMD_SCAN
#endif

#include "backends/cpu/simd/arrays-inl.h"
#include "backends/cpu/simd/multiply-inl.h"
#include "ops/scan.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {

enum class Left : uint8_t { kPlain, kTransposed };
enum class Result : uint8_t { kSet, kAdded };

// With the operands where they lie. The depth is the right one's rows.
inline void multiply_in_place(Matrix<const float> left, Left form, Matrix<const float> right, Matrix<float> result,
                              Result how) {
  const auto words = [](const float* data) { return reinterpret_cast<Word*>(const_cast<float*>(data)); };
  const int64_t line = form == Left::kPlain ? left.stride : 1;
  const Epilogue epilogue{.addend = how == Result::kAdded ? result.data : nullptr, .addend_stride = result.stride};
  multiply<Float32>({words(left.data), kTileRows * line, line, form == Left::kPlain ? 1 : left.stride},
                    {words(right.data), kPanelColumns, 1, right.stride}, right.rows, epilogue, result);
}

inline void zero_rows(Matrix<float> matrix) { std::fill_n(matrix.data, matrix.rows * matrix.stride, 0.0F); }

inline void scale_rows(Matrix<float> matrix, const float* factors) {
  for (int64_t row = 0; row < matrix.rows; ++row) scale(matrix.row(row), factors[row], matrix.row(row), matrix.columns);
}

// The tokens of a chunk into kScanChunk rows, with zeros after them. Columns past the last vector stay as they are.
inline void stage_chunk(Matrix<const float> all, int64_t first, Matrix<float> to) {
  const int64_t count = std::min(kScanChunk, all.rows - first);
  copy_rows(all.row_block(first, count), to);
  zero_rows(to.row_block(count, kScanChunk - count));
}

// One head's rows are too far apart for the hardware's prefetcher.
HWY_INLINE void prefetch_row(Matrix<const float> matrix, int64_t row) {
  if (row < 0 || row >= matrix.rows) return;
  for (int64_t column = 0; column < matrix.columns; column += kLineFloats) hwy::Prefetch(&matrix(row, column));
}

// For t from first to last, row t gains Σ_{s < t} weight(t, s) * row s. The stride may be negative.
template <class Weight>
HWY_INLINE void substitute(float* first_row, int64_t stride, int64_t columns, Weight weight) {
  float weights[kScanChunk][kScanChunk];
  for (int t = 1; t < kScanChunk; ++t) {
    for (int s = 0; s < t; ++s) weights[t][s] = weight(t, s);
  }
  for (int64_t column = 0; column < columns; column += kLanes) {
    const auto* const known = opaque(&weights[0]);  // Or every weight is broadcast before the loop, and spilled.
    Floats rows[kScanChunk];
    HWY_UNROLL(16)
    for (int t = 0; t < kScanChunk; ++t) {
      rows[t] = load(first_row + t * stride + column);
      HWY_UNROLL(16)
      for (int s = 0; s < t; ++s) rows[t] = hn::MulAdd(splat(known[t][s]), rows[s], rows[t]);
      store(rows[t], first_row + t * stride + column);
    }
  }
}

// What both passes work out for a chunk, given its first state.
template <bool kHasB>
class ScanChunk {
 public:
  static constexpr int64_t kC = kScanChunk;
  static constexpr int64_t kWriters = kHasB ? 2 * kC : kC;

  ScanChunk(const ScanRows<const float>& rows, const ScanWorkspace& workspace)
      : in(rows), work(workspace), key_dim(work.writers.columns) {
    for (const Matrix<float>& part : {work.decays, work.readers, work.writers, work.memory, work.weights})
      zero_rows(part);
    std::fill_n(work.decays.row(kC), key_dim, 1.0F);
  }

  Matrix<float> state() const { return work.memory.row_block(0, key_dim); }
  // Without the padding.
  Matrix<float> true_state() const { return work.memory.block(0, in.k.columns, 0, in.v.columns); }
  Matrix<float> values() const { return work.memory.row_block(key_dim, kWriters); }
  // The a of token t + 1 reads the same state as the q of token t. After the last token it is the row of zeros.
  static int64_t next_a(int64_t t) { return t + 1 < kC ? t + 1 : 2 * kC; }

  // `meanwhile(t)` is for fetching a row of the next chunk.
  template <class Meanwhile>
  void solve(int64_t first, Meanwhile meanwhile) const {
    stage(first);
    fade_readers();
    for (int64_t t = 0; t < kC; ++t) {
      meanwhile(t);
      weigh_writers(t);
    }
    // u = Sᵀ a depends on the earlier u of the chunk, through the last writer.
    const int64_t known = key_dim + kWriters - kC;
    const Matrix<float> u = work.memory.row_block(known, kC);
    multiply_in_place(work.weights, Left::kPlain, work.memory.row_block(0, known), u,
                      kHasB ? Result::kSet : Result::kAdded);
    substitute(u.data, u.stride, u.columns, [&](int t, int s) { return work.weights(t, known + s); });
  }

  void prefetch_inputs(int64_t token) const {
    for (const Matrix<const float>& matrix : {in.v, in.q, in.k, in.g, in.a, in.b}) prefetch_row(matrix, token);
  }

  const ScanRows<const float> in;
  const ScanWorkspace work;
  const int64_t key_dim;  // With padding.

 private:
  void stage(int64_t first) const {
    for (int64_t t = 0; t < kC; ++t) {
      if (first + t < in.g.rows) {
        apply(Opcode::kExp, in.g.row(first + t), nullptr, work.decays.row(t), in.g.columns);
      } else {
        std::fill_n(work.decays.row(t), key_dim, 1.0F);
      }
    }
    stage_chunk(in.a, first, work.readers);
    stage_chunk(in.q, first, work.readers.row_block(kC, kC));
    stage_chunk(in.k, first, work.writers);
    if constexpr (kHasB) stage_chunk(in.b, first, work.writers.row_block(kC, kC));
    stage_chunk(in.v, first, values());
    copy_rows(work.writers, work.faded_writers);
  }

  // The readers' weights for the first state.
  void fade_readers() const {
    for (int64_t i = 0; i < key_dim; i += kLanes) {
      Floats faded = splat(1);
      for (int64_t t = 0; t < kC; ++t) {
        store(hn::Mul(load(&work.readers(t, i)), faded), &work.weights(t, i));
        faded = hn::Mul(faded, load(&work.decays(t, i)));
        store(hn::Mul(load(&work.readers(kC + t, i)), faded), &work.weights(kC + t, i));
      }
      store(faded, work.faded.data + i);
    }
  }

  // Fades the writers before token t by its decay, and weighs all up to t for the readers of the state after it.
  void weigh_writers(int64_t t) const {
    const int64_t width = key_dim;
    const float* q = work.readers.row(kC + t);
    const float* a = work.readers.row(next_a(t));
    float unused[kWriters];
    float* for_q = &work.weights(kC + t, width);
    float* for_a = t + 1 < kC ? &work.weights(t + 1, width) : unused;
    const float* decay = work.decays.row(t);
    const float* ones = work.decays.row(kC);
    float* k = work.faded_writers.data;
    for (int64_t s = 0; s <= t; ++s, k += width) {
      const float* factors = s < t ? decay : ones;
      Floats sums[2][2] = {{splat(0), splat(0)}, {splat(0), splat(0)}};
      for (int64_t i = 0; i < width; i += kLanes) {
        const Floats factor = load(factors + i);
        const Floats reads[2] = {load(q + i), load(a + i)};
        HWY_UNROLL(2)
        for (int w = 0; w < kWriters / kC; ++w) {
          const Floats writer = hn::Mul(load(k + w * kC * width + i), factor);
          store(writer, k + w * kC * width + i);
          sums[w][0] = hn::MulAdd(writer, reads[0], sums[w][0]);
          sums[w][1] = hn::MulAdd(writer, reads[1], sums[w][1]);
        }
      }
      const std::array<float, 4> totals = sum_four(sums[0][0], sums[0][1], sums[1][0], sums[1][1]);
      HWY_UNROLL(2)
      for (int64_t w = 0; w < kWriters / kC; ++w) {
        for_q[w * kC + s] = totals[2 * w];
        for_a[w * kC + s] = totals[2 * w + 1];
      }
    }
  }
};

template <bool kHasB>
void scan_forward(const ScanRows<const float>& in, Matrix<const float> start, Matrix<float> end,
                  Matrix<float> checkpoints, Matrix<float> out, const ScanWorkspace& work) {
  const ScanChunk<kHasB> chunk(in, work);
  copy_rows(start, chunk.state());
  for (int64_t first = 0; first < out.rows; first += kScanChunk) {
    const int64_t next = first + kScanChunk;
    chunk.solve(first, [&](int64_t t) {
      chunk.prefetch_inputs(next + t);
      prefetch_row(out, first + t);
    });
    multiply_in_place(work.weights.row_block(kScanChunk, kScanChunk), Left::kPlain, work.memory,
                      out.row_block(first, std::min(kScanChunk, out.rows - first)), Result::kSet);
    if (next >= out.rows && end.data == nullptr) return;
    scale_rows(chunk.state(), work.faded.data);
    multiply_in_place(work.faded_writers, Left::kTransposed, chunk.values(), chunk.state(), Result::kAdded);
    if (next < out.rows && checkpoints.data != nullptr) {
      copy_rows(chunk.true_state(), {checkpoints.row(next / kScanChunk), in.k.columns, in.v.columns});
    }
  }
  copy_rows(chunk.true_state(), end);
}

// The columns of a state are independent, so a few vectors of them take a whole step in two passes.
template <bool kHasB, int kVectors, bool kWhole>
HWY_INLINE void step_columns(const ScanRows<const float>& in, int64_t token, const float* decays, Matrix<float> state,
                             float* out, Place<kWhole> first) {
  const auto each = [first](auto body) HWY_ATTR {
    HWY_UNROLL(4)
    for (int n = 0; n < kVectors; ++n) body(n, Place<kWhole>{first.index + n * kLanes, first.count});
  };
  const float* a = in.a.row(token);
  const float* k = in.k.row(token);
  const float* q = in.q.row(token);
  const float* b = kHasB ? in.b.row(token) : nullptr;
  Floats u[kVectors];
  Floats v[kVectors];
  Floats o[kVectors];
  each([&](int n, auto at) HWY_ATTR {
    v[n] = at.load(in.v.row(token));
    u[n] = kHasB ? splat(0) : v[n];
    o[n] = splat(0);
  });
  for (int64_t i = 0; i < state.rows; ++i) {
    each([&](int n, auto at) HWY_ATTR { u[n] = hn::MulAdd(at.load(state.row(i)), splat(a[i]), u[n]); });
  }
  for (int64_t i = 0; i < state.rows; ++i) {
    const Floats factors[] = {splat(decays[i]), splat(k[i]), splat(q[i]), splat(kHasB ? b[i] : 0)};
    each([&](int n, auto at) HWY_ATTR {
      Floats next = hn::MulAdd(factors[1], kHasB ? v[n] : u[n], hn::Mul(at.load(state.row(i)), factors[0]));
      if constexpr (kHasB) next = hn::MulAdd(factors[3], u[n], next);
      at.store(next, state.row(i));
      o[n] = hn::MulAdd(next, factors[2], o[n]);
    });
  }
  each([&](int n, auto at) HWY_ATTR { at.store(o[n], out); });
}

template <bool kHasB>
void scan_steps(const ScanRows<const float>& in, Matrix<float> state, Matrix<float> out, float* decays) {
  for (int64_t token = 0; token < out.rows; ++token) {
    apply(Opcode::kExp, in.g.row(token), nullptr, decays, state.rows);
    int64_t column = 0;
    for (; column + kPanelColumns <= state.columns; column += kPanelColumns) {
      step_columns<kHasB, kTileVectors>(in, token, decays, state, out.row(token), Place<true>{column, kLanes});
    }
    for (; column < state.columns; column += kLanes) {
      const Place<false> rest{column, std::min(kLanes, state.columns - column)};
      step_columns<kHasB, 1>(in, token, decays, state, out.row(token), rest);
    }
  }
}

}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
