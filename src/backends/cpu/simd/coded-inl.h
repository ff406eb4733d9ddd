// Integer products with quantized weights, whose codes are unpacked in registers. coded.h has the layouts.
#if defined(TREADLE_SIMD_CODED) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_SIMD_CODED
#undef TREADLE_SIMD_CODED
#else
#define TREADLE_SIMD_CODED
#endif

#include <bit>
#include <cstddef>

#include "backends/cpu/simd/multiply-inl.h"
#include "backends/cpu/simd/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {

// A tile has an integer and a float sum for each result. With 16 registers the float ones stay in memory, which costs
// less than a narrower tile's extra broadcasts.
inline constexpr int kStripVectors = 2;
inline constexpr int64_t kStripLines = kStripVectors * kLanes;
inline constexpr int kBlockSteps = kBlockDepth / sizeof(Word);
inline constexpr hn::ScalableTag<uint8_t> kBytes;
inline constexpr hn::ScalableTag<int8_t> kSignedBytes;
inline constexpr hn::Rebind<hwy::float16_t, decltype(kFloats)> kHalfFloats;

inline constexpr hn::ScalableTag<int16_t> kHalfInts;
// Without VNNI, x86 multiplies bytes into two 16-bit sums a lane: of its first two products, and of its last two.
inline constexpr bool kPairedSums = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3_DL;

// Codes are bounded if those that meet in one such sum have a Euclidean norm of at most 181, and each pair on the left
// has magnitudes that add up to at most 128. By Cauchy-Schwarz the sum then fits, and no pair of products saturates. So
// bytes are multiplied as fast as four bits are, for a step about a third coarser. This leaves room for rounding.
inline constexpr float kBoundedNorm = 178;

// A block in each lane, so that rounding one needs no sum or maximum across lanes. Its values are a column.
class LaneBlocks {
 public:
  explicit LaneBlocks(Matrix<const float> columns) : values_(columns) {}
  // The blocks start `stride` apart.
  LaneBlocks(const float* rows, int64_t stride, float (&room)[kBlockDepth * kLanes])
      : values_{room, kBlockDepth, kLanes} {
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kBlockDepth; i += 4) {
      transpose_words(reinterpret_cast<const Word*>(rows + i), stride, reinterpret_cast<Word*>(room + i * kLanes),
                      kLanes);
    }
  }

  // What the code 127 stands for. It is never zero, and keeps any NaN, since magnitudes order as their bits do.
  template <bool kBounded, bool kByPairs>
  HWY_INLINE Floats top() const {
    Ints bits = hn::BitCast(kInts, splat(std::numeric_limits<float>::min() * 128));
    HWY_UNROLL(16)
    for (int i = 0; i < kBlockDepth; i += 2) {
      const Floats a = hn::Abs(at(i));
      const Floats b = hn::Abs(at(i + 1));
      bits = hn::Max(
          bits, kByPairs ? hn::BitCast(kInts, hn::Add(a, b)) : hn::Max(hn::BitCast(kInts, a), hn::BitCast(kInts, b)));
    }
    const Floats largest = hn::BitCast(kFloats, bits);
    if constexpr (!kBounded) return largest;
    const Floats factor = hn::Div(splat(127 / kBoundedNorm), largest);  // So that no square underflows.
    Floats squares[4] = {splat(0), splat(0), splat(0), splat(0)};
    HWY_UNROLL(32)
    for (int i = 0; i < kBlockDepth; ++i) {
      const Floats value = hn::Mul(at(i), factor);
      squares[i % 4] = hn::MulAdd(value, value, squares[i % 4]);
    }
    const Floats most = hn::Max(hn::Add(squares[0], squares[1]), hn::Add(squares[2], squares[3]));
    return hn::Mul(largest, hn::Sqrt(hn::Max(most, splat(1))));
  }

  // The step's four codes plus 128. The sums of its first two and its last two, without that, are added to `sums`.
  HWY_INLINE Words codes(int step, Floats factor, Ints (&sums)[2]) const {
    const Floats shifter = splat(0x1p23F + 128);  // It leaves a code in a float's lowest byte, and zeros in the next.
    Words all[4];
    HWY_UNROLL(4)
    for (int i = 0; i < 4; ++i) {
      all[i] = hn::BitCast(kWords, hn::MulAdd(at(4 * step + i), factor, shifter));
      sums[i / 2] = hn::Add(sums[i / 2], hn::Sub(hn::BitCast(kInts, all[i]), hn::BitCast(kInts, shifter)));
    }
    const Words low = hn::And(hn::Or(all[0], hn::ShiftLeft<8>(all[1])), hn::Set(kWords, 0xFFFF));
    return hn::Or3(low, hn::ShiftLeft<16>(all[2]), hn::ShiftLeft<24>(all[3]));
  }

 private:
  HWY_INLINE Floats at(int i) const { return load(values_.row(i)); }

  Matrix<const float> values_;
};

// kLanes blocks that lie one after another.
template <bool kBounded>
HWY_NOINLINE void round_blocks(const float* x, ByteBlock* out) {
  constexpr int64_t kBlockWords = sizeof(ByteBlock) / sizeof(Word);
  HWY_ALIGN float room[kBlockDepth * kLanes];
  HWY_ALIGN Word words[kBlockWords][kLanes];
  const auto put = [&](size_t offset, int index, auto vector) HWY_ATTR {
    hn::Store(hn::BitCast(kWords, vector), kWords, words[offset / sizeof(Word) + index]);
  };
  const LaneBlocks blocks(x, kBlockDepth, room);
  const Floats top = blocks.top<kBounded, kBounded>();
  const Floats factor = hn::Div(splat(127), top);
  const Floats scale = hn::Div(top, splat(127));
  Ints sums[3][2] = {{hn::Zero(kInts), hn::Zero(kInts)}, {hn::Zero(kInts), hn::Zero(kInts)}};
  HWY_UNROLL(8)
  for (int step = 0; step < kBlockSteps; ++step) {
    put(0, step, hn::Xor(blocks.codes(step, factor, sums[2 * step / kBlockSteps]), hn::Set(kWords, 0x80808080)));
  }
  for (const int pair : {0, 1}) sums[2][pair] = hn::Add(sums[0][pair], sums[1][pair]);
  put(offsetof(ByteBlock, scale), 0, scale);
  put(offsetof(ByteBlock, unused), 0, scale);
  HWY_UNROLL(3)
  for (int part = 0; part < 3; ++part) {
    const Ints sum = hn::Add(sums[part][0], sums[part][1]);
    const Ints paired =
        hn::Or(hn::And(hn::Neg(sums[part][0]), hn::Set(kInts, 0xFFFF)), hn::ShiftLeft<16>(hn::Neg(sums[part][1])));
    put(offsetof(ByteBlock, minus_sums), part, kPairedSums ? paired : hn::Neg(sum));
    put(offsetof(ByteBlock, totals), part, hn::Mul(hn::ConvertTo(kFloats, sum), scale));
  }
  for (int64_t word = 0; word < kBlockWords; word += kLanes) {
    for (int64_t block = 0; block < kLanes; block += 4) {
      transpose_words(&words[word][block], kLanes, reinterpret_cast<Word*>(out + block) + word, kBlockWords);
    }
  }
}

template <bool kBounded>
void round_to_bytes(Matrix<const float> source, const Lines& out) {
  constexpr int64_t kSpan = kLanes * kBlockDepth;
  for (int64_t row = 0; row < source.rows; ++row) {
    auto* blocks = reinterpret_cast<ByteBlock*>(out.words + row * out.line_stride);
    int64_t first = 0;
    for (; first + kSpan <= source.columns; first += kSpan)
      round_blocks<kBounded>(&source(row, first), blocks + first / kBlockDepth);
    if (first == source.columns) continue;
    std::array<float, kSpan> rest{};
    std::array<ByteBlock, kLanes> rounded;
    std::copy_n(&source(row, first), source.columns - first, rest.data());
    round_blocks<kBounded>(rest.data(), rounded.data());
    std::copy_n(rounded.data(), (source.columns - first) / kBlockDepth, blocks + first / kBlockDepth);
  }
}

// A plane of `kWidth` bits has the 8 steps of a block in `kWidth` vectors, and holds the bits from `kFirstBit` on.
template <int kWidth, int kFirstBit>
struct Plane {
  static constexpr int kSteps = 8 / kWidth;  // In a vector.
  static constexpr Word kMask = ((1U << kWidth) - 1) * 0x01010101U << kFirstBit;

  static HWY_INLINE Words shifted(Words x, int left) {
    return left > 0 ? hn::ShiftLeftSame(x, left) : left < 0 ? hn::ShiftRightSame(x, -left) : x;
  }
  static HWY_INLINE Words get(const Word* vectors, int step) {
    const Words all = hn::LoadU(kWords, vectors + (kFirstBit + step / kSteps) * kLanes);
    return kWidth == 8 ? all : hn::And(shifted(all, kFirstBit - step % kSteps * kWidth), hn::Set(kWords, kMask));
  }
  static HWY_INLINE void put(const Word* steps, Word* vectors) {
    HWY_UNROLL(8)
    for (int vector = 0; vector < kWidth; ++vector) {
      Words all = hn::Zero(kWords);
      HWY_UNROLL(8)
      for (int i = 0; i < kSteps; ++i) {
        const Words own = hn::And(hn::LoadU(kWords, steps + (vector * kSteps + i) * kLanes), hn::Set(kWords, kMask));
        all = hn::Or(all, shifted(own, i * kWidth - kFirstBit));
      }
      hn::StoreU(all, kWords, vectors + (kFirstBit + vector) * kLanes);
    }
  }
};

template <CodeForm kForm, bool kBounded = false>
struct Coded {
  static constexpr int kLowBits = std::bit_floor(static_cast<unsigned>(kForm.bits));
  static constexpr int kHighBits = kForm.bits - kLowBits;
  static constexpr int kValueBits = kForm.levels == Levels::kNonlinear ? 8 : kForm.bits;
  static constexpr bool kOffsets = kForm.levels == Levels::kOffset;
  static constexpr int kGroups = kBlockDepth / kForm.group;
  static constexpr int64_t kVectorWords = kForm.bits * kLanes;
  static constexpr int64_t kBlockBytes = kStripLines * CodedMatrix::line_block_bytes(kForm);
  // Centred codes leave room in 16 bits for a whole group's products, though the sum may wrap on its way there.
  static constexpr bool kSumsInHalves = kPairedSums && (kValueBits < 8 || kBounded);
  static constexpr bool kCentres = !kOffsets || (kSumsInHalves && kValueBits > 4);
  static_assert(!kSumsInHalves || kBounded || (kForm.group / 2 * 127 << (kValueBits - 1)) < 1 << 15);

  // Kind 0 is the scales and 1 the offsets.
  static constexpr int64_t factors_at(int kind, int group, int vector) {
    return kStripVectors * kVectorWords * sizeof(Word) + ((kind * kGroups + group) * kStripLines + vector * kLanes) * 2;
  }
  static HWY_INLINE Floats factors(const std::byte* block, int kind, int group, int vector) {
    const auto* halves = reinterpret_cast<const hwy::float16_t*>(block + factors_at(kind, group, vector));
    return hn::PromoteTo(kFloats, hn::LoadU(kHalfFloats, halves));
  }

  static HWY_INLINE hn::Vec<decltype(kBytes)> values(const std::byte* block, int vector, int step) {
    const Word* vectors = reinterpret_cast<const Word*>(block) + vector * kVectorWords;
    Words codes = Plane<kLowBits, 0>::get(vectors, step);
    if constexpr (kHighBits > 0) codes = hn::Or(codes, Plane<kHighBits, kLowBits>::get(vectors, step));
    if constexpr (kForm.levels != Levels::kNonlinear) return hn::BitCast(kBytes, codes);
    const auto levels = hn::BitCast(kBytes, hn::LoadDup128(kSignedBytes, kNonlinearLevels.data()));
    return hn::TableLookupBytes(hn::Xor(levels, hn::Set(kBytes, 128)), hn::BitCast(kBytes, codes));
  }

  static HWY_INLINE Ints widened(Ints pairs) {
    return hn::WidenMulPairwiseAdd(kInts, hn::BitCast(kHalfInts, pairs), hn::Set(kHalfInts, 1));
  }
  static HWY_INLINE Ints first_sum(const ByteBlock& left, int part) {
    if constexpr (!kCentres) return hn::Zero(kInts);
    const Ints sums = hn::Set(kInts, left.minus_sums[part]);
    if constexpr (kSumsInHalves) return hn::BitCast(kInts, hn::ShiftLeft<kValueBits - 1>(hn::BitCast(kHalfInts, sums)));
    return hn::ShiftLeft<kValueBits - 1>(kPairedSums ? widened(sums) : sums);
  }
  static HWY_INLINE Ints multiply_add(hn::Vec<decltype(kBytes)> weights, hn::Vec<decltype(kSignedBytes)> x, Ints sum) {
    if constexpr (!kSumsInHalves) return hn::SumOfMulQuadAccumulate(kInts, weights, x, sum);
    return hn::BitCast(kInts, hn::Add(hn::BitCast(kHalfInts, sum), hn::SatWidenMulPairwiseAdd(kHalfInts, weights, x)));
  }
  static HWY_INLINE Ints finished(Ints sum, const ByteBlock& left, int part) {
    if constexpr (!kSumsInHalves) return sum;
    return kCentres && kOffsets ? hn::Sub(widened(sum), widened(first_sum(left, part))) : widened(sum);
  }

  static void pack(const Codes& source, int64_t depth, std::byte* block) {
    const int64_t words = depth / sizeof(Word);
    const int64_t groups = depth / kForm.group;
    for (int64_t index = 0; index < depth / kBlockDepth; ++index, block += kBlockBytes) {
      for (int vector = 0; vector < kStripVectors; ++vector) {
        HWY_ALIGN Word steps[kBlockSteps * kLanes];
        const Word* from = reinterpret_cast<const Word*>(source.codes) + vector * kLanes * words + index * kBlockSteps;
        transpose_words(from, words, steps, kLanes);
        transpose_words(from + 4, words, steps + 4 * kLanes, kLanes);
        Word* vectors = reinterpret_cast<Word*>(block) + vector * kVectorWords;
        Plane<kLowBits, 0>::put(steps, vectors);
        if constexpr (kHighBits > 0) Plane<kHighBits, kLowBits>::put(steps, vectors);

        const Ints lines = hn::Mul(hn::Iota(kInts, vector * kLanes), hn::Set(kInts, static_cast<int32_t>(groups)));
        for (int kind = 0; kind < (kOffsets ? 2 : 1); ++kind) {
          for (int group = 0; group < kGroups; ++group) {
            const float* first = (kind == 0 ? source.scales : source.offsets) + index * kGroups + group;
            hn::StoreU(hn::DemoteTo(kHalfFloats, hn::GatherIndex(kFloats, first, lines)), kHalfFloats,
                       reinterpret_cast<hwy::float16_t*>(block + factors_at(kind, group, vector)));
          }
        }
      }
    }
  }

  static void unpack(const std::byte* strip, int64_t first, Matrix<float> out) {
    for (int64_t index = first / kBlockDepth; index * kBlockDepth < first + out.rows; ++index) {
      const std::byte* block = strip + index * kBlockBytes;
      HWY_UNROLL(8)
      for (int step = 0; step < kBlockSteps; ++step) {
        const int64_t row = index * kBlockDepth + step * int64_t{sizeof(Word)} - first;
        if (row < 0 || row >= out.rows) continue;
        const int group = step * kGroups / kBlockSteps;
        for (int v = 0; v < kStripVectors; ++v) {
          const Floats scale = factors(block, 0, group, v);
          const Floats offset =
              kOffsets ? factors(block, 1, group, v) : hn::Mul(scale, splat(-(1 << (kValueBits - 1))));
          Words codes = hn::BitCast(kWords, values(block, v, step));
          HWY_UNROLL(4)
          for (int i = 0; i < 4; ++i, codes = hn::ShiftRight<8>(codes)) {
            const Floats code = hn::ConvertTo(kFloats, hn::BitCast(kInts, hn::And(codes, hn::Set(kWords, 0xFF))));
            store(hn::MulAdd(code, scale, offset), &out(row + i, v * kLanes));
          }
        }
      }
    }
  }

  // The strip's products with `kRows` rows, as whole vectors.
  template <int kRows>
  static HWY_NOINLINE void multiply_strip(Matrix<const ByteBlock> left, const std::byte* block, float* out) {
    constexpr int64_t kBytesAhead = 2048;
    const auto each = [](auto body) HWY_ATTR {
      HWY_UNROLL(6)
      for (int row = 0; row < kRows; ++row) {
        HWY_UNROLL(2)
        for (int v = 0; v < kStripVectors; ++v) body(row, v);
      }
    };
    Floats totals[kRows][kStripVectors];
    each([&](int row, int v) HWY_ATTR { totals[row][v] = splat(0); });
    for (const ByteBlock* x = left.data; x < left.data + left.columns; ++x, block += kBlockBytes) {
      HWY_UNROLL(20)
      for (int64_t line = 0; line < kBlockBytes; line += 64) hwy::Prefetch(block + kBytesAhead + line);
      HWY_UNROLL(2)
      for (int group = 0; group < kGroups; ++group) {
        const int part = kGroups == 1 ? 2 : group;
        asm volatile("" ::: "memory");  // Or the first group's totals are held over the second, and its sums spilled.
        Ints sums[kRows][kStripVectors];
        each([&](int row, int v) HWY_ATTR { sums[row][v] = first_sum(x[row * left.stride], part); });
        HWY_UNROLL(8)
        for (int step = group * kBlockSteps / kGroups; step < (group + 1) * kBlockSteps / kGroups; ++step) {
          hn::Vec<decltype(kBytes)> weights[kStripVectors];
          HWY_UNROLL(2)
          for (int v = 0; v < kStripVectors; ++v) weights[v] = values(block, v, step);
          each([&](int row, int v) HWY_ATTR {
            float four = 0;  // As a float, whose broadcast is only a load.
            hwy::CopyBytes<sizeof(Word)>(&x[row * left.stride].codes[step * sizeof(Word)], &four);
            sums[row][v] = multiply_add(weights[v], hn::BitCast(kSignedBytes, splat(four)), sums[row][v]);
          });
          each([&](int row, int v) HWY_ATTR { pin(sums[row][v]); });  // Or steps are reordered, and sums spilled.
        }
        each([&](int row, int v) HWY_ATTR {
          const ByteBlock& own = x[row * left.stride];
          const Ints sum = finished(sums[row][v], own, part);
          Floats& total = totals[row][v];
          total =
              hn::MulAdd(hn::Mul(hn::ConvertTo(kFloats, sum), splat(own.scale)), factors(block, 0, group, v), total);
          if constexpr (kOffsets) total = hn::MulAdd(splat(own.totals[part]), factors(block, 1, group, v), total);
        });
      }
    }
    each([&](int row, int v) HWY_ATTR { store(totals[row][v], out + row * kStripLines + v * kLanes); });
  }
};

// The quickest of these products, as a format for spin().
struct SmallCodes {
  static constexpr int64_t kStepDepth = sizeof(Word);
  using Sum = Ints;

  static HWY_INLINE Sum multiply_add(Words a, Words b, Sum sum) {
    return Coded<code_form(DType::kQ4_0)>::multiply_add(hn::BitCast(kBytes, a), hn::BitCast(kSignedBytes, b), sum);
  }
};

using StripProduct = void (*)(Matrix<const ByteBlock>, const std::byte*, float*);

// `products` are for 1, 3 and 6 rows.
HWY_NOINLINE inline void multiply_strips(const std::array<StripProduct, 3>& products, int64_t block_bytes,
                                         Matrix<const ByteBlock> left, const std::byte* strips,
                                         const Epilogue& epilogue, Matrix<float> result) {
  HWY_ALIGN float tile[kTileRows * kStripLines];
  for (int64_t first = 0; first < result.rows; first += kTileRows) {
    const int64_t rows = std::min(kTileRows, result.rows - first);
    const StripProduct product = products[rows == 1 ? 0 : rows <= 3 ? 1 : 2];
    const std::byte* strip = strips;
    for (int64_t column = 0; column < result.columns; column += kStripLines, strip += left.columns * block_bytes) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t i = 0; i < kStripLines; i += kLineFloats) hwy::Prefetch(&result(first + row, column + i));
      }
      product(left.row_block(first, rows), strip, tile);
      for (int64_t row = 0; row < rows; ++row) {
        for_each_vector(std::min(kStripLines, result.columns - column), [&](auto at) HWY_ATTR {
          Floats value = hn::Mul(load(tile + row * kStripLines + at.index), splat(epilogue.scale));
          if (epilogue.addend != nullptr) {
            const Floats addend = at.load(epilogue.addend + (first + row) * epilogue.addend_stride + column);
            value = hn::MulAdd(addend, splat(epilogue.addend_scale), value);
          }
          at.store(value, &result(first + row, column));
        });
      }
    }
  }
}

template <CodeForm kForm, bool kBounded = false>
void multiply_coded(Matrix<const ByteBlock> left, const std::byte* strips, const Epilogue& epilogue,
                    Matrix<float> result) {
  using Form = Coded<kForm, kBounded>;
  multiply_strips(
      {Form::template multiply_strip<1>, Form::template multiply_strip<3>, Form::template multiply_strip<6>},
      Form::kBlockBytes, left, strips, epilogue, result);
}

using BoundedBytes = Coded<code_form(kRecodedType), true>;

inline void recode_strip(Matrix<const float> source, bool lines_are_rows, std::byte* block) {
  HWY_ALIGN float room[kBlockDepth * kLanes];
  const int64_t depth = lines_are_rows ? source.columns : source.rows;
  for (int64_t first = 0; first < depth; first += kBlockDepth, block += BoundedBytes::kBlockBytes) {
    for (int v = 0; v < kStripVectors; ++v) {
      const LaneBlocks blocks = lines_are_rows ? LaneBlocks(&source(v * kLanes, first), source.stride, room)
                                               : LaneBlocks(source.block(first, kBlockDepth, v * kLanes, kLanes));
      // Rounded up, so that the bounds still hold.
      const auto scale = hn::DemoteTo(
          kHalfFloats, hn::MulAdd(blocks.top<true, false>(), splat((1 + 0x1p-10F) / 127), splat(0x1p-24F)));
      hn::StoreU(scale, kHalfFloats, reinterpret_cast<hwy::float16_t*>(block + BoundedBytes::factors_at(0, 0, v)));
      const Floats factor = hn::Div(splat(1), hn::PromoteTo(kFloats, scale));
      Word* words = reinterpret_cast<Word*>(block) + v * BoundedBytes::kVectorWords;
      Ints unused[2] = {hn::Zero(kInts), hn::Zero(kInts)};
      HWY_UNROLL(8)
      for (int step = 0; step < kBlockSteps; ++step)
        hn::StoreU(blocks.codes(step, factor, unused), kWords, words + step * kLanes);
    }
  }
}

template <CodeForm kForm>
CodedRoutines routines_for() {
  using Form = Coded<kForm>;
  return {Form::pack, Form::unpack, multiply_coded<kForm>, kPairedSums && Form::kValueBits > 5};
}

template <size_t... kIndex>
std::array<CodedRoutines, kQuantizedTypes> coded_routines(std::index_sequence<kIndex...> /*types*/) {
  return {routines_for<code_form(quantized_type(kIndex))>()...};
}

}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
