// The scan's backward pass: the chunks last to first, each worked out again from its checkpoint.
#if defined(TREADLE_SIMD_SCAN_GRADIENT) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_SIMD_SCAN_GRADIENT
#undef TREADLE_SIMD_SCAN_GRADIENT
#else
#define TREADLE_SIMD_SCAN_GRADIENT
#endif

#include "backends/cpu/simd/pack-inl.h"
#include "backends/cpu/simd/scan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {

// Both sides are whole vectors.
inline void transpose(Matrix<const float> from, Matrix<float> to) {
  for (int64_t row = 0; row < from.rows; row += kLanes) {
    for (int64_t column = 0; column < from.columns; column += 4) {
      transpose_words(reinterpret_cast<const Word*>(&from(row, column)), from.stride,
                      reinterpret_cast<Word*>(&to(column, row)), to.stride);
    }
  }
}

// Row i of some sums gains weights[i * stride] times `row`.
struct WeightedRow {
  const float* row;
  const float* weights;
  int64_t stride;
};

// One step of Horner's rule for each of `sums`: it fades by `decay` and then gains the terms.
template <size_t kTerms>
HWY_INLINE void fade_and_add(Matrix<float> sums, const float* decay, std::array<WeightedRow, kTerms> terms) {
  for (int64_t i = 0; i < sums.columns; i += kLanes) {
    const Floats factor = load(decay + i);
    const Floats first = load(terms.front().row + i);
    const Floats last = load(terms.back().row + i);
    for (int64_t row = 0; row < sums.rows; ++row) {
      Floats sum = hn::Mul(splat(terms.front().weights[row * terms.front().stride]), first);
      if constexpr (kTerms > 1) sum = hn::MulAdd(splat(terms.back().weights[row * terms.back().stride]), last, sum);
      store(hn::MulAdd(load(&sums(row, i)), factor, sum), &sums(row, i));
    }
  }
}

// Every contribution to the loss is a writer times a reader times the decays between them, so the gradient of g_t is
// the sum of those that span token t. It follows from that of g_{t+1} by adding those that end at t and taking away
// those that start there. Pairs with no decay between them would be added and taken away alike, and with strong decay
// their rounding would drown the rest, so they are kept apart until the end.
template <bool kHasB>
class ScanChunkGradient : public ScanChunk<kHasB> {
  using Chunk = ScanChunk<kHasB>;
  using Chunk::kC, Chunk::key_dim, Chunk::kWriters, Chunk::next_a, Chunk::work;
  static constexpr int64_t kKinds = kWriters / kC;

 public:
  ScanChunkGradient(const ScanRows<const float>& rows, const ScanWorkspace& workspace) : Chunk(rows, workspace) {
    for (const Matrix<float>& part : {work.dstate, work.dvalues, work.dweights}) zero_rows(part);
  }

  // After solve(). Takes `dstate` from the chunk's end to its start, if `wants_dstate`.
  void differentiate(int64_t first, bool wants_dstate, Matrix<const float> dout, const ScanRows<float>& gradients) {
    const int64_t count = std::min(kC, dout.rows - first);
    stage_chunk(dout, first, work.dvalues.row_block(kWriters, kC));
    find_value_gradients();
    copy_rows(work.dvalues.block(0, count, 0, dout.columns), gradients.v.row_block(first, count));

    transpose(work.memory, work.transposed_memory);
    transpose(work.dstate, work.transposed_dstate);
    multiply_in_place(dreads(), Left::kPlain, work.transposed_memory, work.dweights.row_block(0, 2 * kC), Result::kSet);
    multiply_in_place(this->values(), Left::kPlain, work.transposed_dstate, work.dwriters, Result::kSet);
    if (wants_dstate) {
      scale_rows(work.dstate, work.faded.data);
      multiply_in_place(work.weights, Left::kTransposed, dreads(), work.dstate, Result::kAdded);
    }
    sum_to_the_end();
    set_neighbours_aside();
    sum_pairs();
    for_each_vector(gradients.k.columns, [&](auto at) HWY_ATTR { write_keys(at, first, count, gradients); });
  }

 private:
  Matrix<float> dreads() const { return work.dvalues.row_block(kWriters - kC, 2 * kC); }

  void find_value_gradients() const {
    const int64_t last = kWriters - kC;
    const Matrix<float> du = work.dvalues.row_block(last, kC);
    multiply_in_place(work.faded_writers, Left::kPlain, work.dstate, work.dvalues.row_block(0, kWriters), Result::kSet);
    multiply_in_place(work.weights.block(kC, kC, key_dim + last, kC), Left::kTransposed,
                      work.dvalues.row_block(kWriters, kC), du, Result::kAdded);
    substitute(du.row(kC - 1), -du.stride, du.columns,
               [&](int t, int s) { return work.weights(kC - 1 - s, key_dim + last + kC - 1 - t); });
    if constexpr (kHasB) {
      multiply_in_place(work.weights.column_block(key_dim, kC), Left::kTransposed, dreads(),
                        work.dvalues.row_block(0, kC), Result::kAdded);
    }
  }

  // Replaces `faded` by the contributions that span the last token and reach later chunks.
  void sum_to_the_end() const {
    for (int64_t i = 0; i < key_dim; i += kLanes) {
      Floats sum = splat(0);
      for (int64_t j = 0; j < work.transposed_dstate.rows; ++j) {
        sum = hn::MulAdd(load(&work.transposed_memory(j, i)), load(&work.transposed_dstate(j, i)), sum);
      }
      sum = hn::Mul(sum, load(work.faded.data + i));
      for (int64_t s = 0; s < kWriters; ++s) {
        if (s % kC != kC - 1) sum = hn::MulAdd(load(&work.faded_writers(s, i)), load(&work.dwriters(s, i)), sum);
      }
      store(sum, work.faded.data + i);
    }
  }

  void set_neighbours_aside() {
    for (int64_t s = 0; s < kWriters; ++s) {
      with_q_[s] = std::exchange(work.dweights(kC + s % kC, key_dim + s), 0);
      with_a_[s] = std::exchange(work.dweights(next_a(s % kC), key_dim + s), 0);
    }
  }

  // The readers' gradients take the place of their weights' for the first state, which they start from.
  void sum_pairs() const {
    const int64_t stride = work.dweights.stride;
    for (int64_t s = 0; s < kC; ++s) {
      for (const auto& [row, rows] : {std::pair(s + 1, kC - 1 - s), std::pair(kC + s, kC - s)}) {
        std::array<WeightedRow, kKinds> terms;
        for (int64_t w = 0; w < kKinds; ++w) {
          terms[w] = {work.writers.row(w * kC + s), &work.dweights(row, key_dim + w * kC + s), stride};
        }
        fade_and_add(work.dweights.block(row, rows, 0, key_dim), work.decays.row(s), terms);
      }
    }
    for (int64_t t = kC - 1; t >= 0; --t) {
      for (int64_t first = 0; first < kWriters; first += kC) {
        const auto term = [&](int64_t reader) {
          return WeightedRow{work.readers.row(reader), &work.dweights(reader, key_dim + first), 1};
        };
        fade_and_add<2>(work.dwriters.row_block(first, t + 1), work.decays.row(t + 1), {term(kC + t), term(next_a(t))});
      }
    }
  }

  template <class Place>
  HWY_INLINE void write_keys(Place at, int64_t first, int64_t count, const ScanRows<float>& gradients) const {
    const auto get = [i = at.index](Matrix<float> matrix, int64_t row) HWY_ATTR { return load(&matrix(row, i)); };
    const auto put = [&](Floats value, Matrix<float> matrix, int64_t t) HWY_ATTR {
      if (t < count) at.store(value, matrix.row(first + t));
    };
    Floats dg = get(work.faded, 0);
    for (int64_t t = kC - 1; t >= 0; --t) {
      const Floats q = get(work.readers, kC + t);
      const Floats a = get(work.readers, next_a(t));
      Floats dq = get(work.dweights, kC + t);
      Floats da = get(work.dweights, next_a(t));
      dg = hn::MulAdd(q, dq, hn::MulAdd(a, da, dg));
      HWY_UNROLL(2)
      for (int64_t w = 0; w < kKinds; ++w) {
        const int64_t s = w * kC + t;
        const Floats writer = get(work.writers, s);
        const Floats dwriter = get(work.dwriters, s);
        if (t < kC - 1) dg = hn::NegMulAdd(writer, dwriter, dg);
        const Floats by_q = splat(with_q_[s]);
        const Floats by_a = splat(with_a_[s]);
        dq = hn::MulAdd(by_q, writer, dq);
        da = hn::MulAdd(by_a, writer, da);
        put(hn::MulAdd(by_q, q, hn::MulAdd(by_a, a, dwriter)), w == 0 ? gradients.k : gradients.b, t);
      }
      put(dg, gradients.g, t);
      put(dq, gradients.q, t);
      put(da, gradients.a, t + 1);
    }
    put(get(work.dweights, 0), gradients.a, 0);
  }

  // For each writer, the gradient of its weight with the two readers that follow it at once.
  std::array<float, kWriters> with_q_{};
  std::array<float, kWriters> with_a_{};
};

template <bool kHasB>
void scan_backward(const ScanRows<const float>& in, Matrix<const float> start, Matrix<const float> checkpoints,
                   Matrix<const float> dout, const ScanRows<float>& gradients, const ScanWorkspace& work) {
  ScanChunkGradient<kHasB> chunk(in, work);
  for (int64_t index = ceil_div(dout.rows, kScanChunk); index-- > 0;) {
    const int64_t first = index * kScanChunk;
    if (index > 0) {
      copy_rows({checkpoints.row(index), in.k.columns, in.v.columns}, chunk.state());
    } else {
      zero_rows(chunk.state());
      copy_rows(start, chunk.state());
    }
    chunk.solve(first, [&](int64_t t) {
      chunk.prefetch_inputs(first - kScanChunk + t);
      prefetch_row(dout, first + t);
    });
    chunk.differentiate(first, index > 0 || start.data != nullptr, dout, gradients);
  }
}

template <bool kHasB>
constexpr ScanRoutines scan_routines() {
  return {scan_forward<kHasB>, scan_steps<kHasB>, scan_backward<kHasB>};
}

}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
