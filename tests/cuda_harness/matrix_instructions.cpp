#include "cuda_harness/matrix_instructions.h"

#include <bit>

#include "cuda_harness/group.h"

namespace treadle::harness {
namespace {

using Row [[gnu::vector_size(32)]] = float;

// `widen(word, i)` gives number i of the kPerWord in a word. The manual's groupID is `group`, and its threadID_in_group
// is `member`.
template <int kPerWord, class Widen>
void multiply(void* const* lanes, Widen widen) {
  constexpr int kDepth = 8 * kPerWord;
  float a[16][kDepth];
  Row b[kDepth];
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    const auto& own = *static_cast<const Fragments*>(lanes[lane]);
    const int group = lane / 4;
    const int member = lane % 4;
#pragma GCC unroll 4
    for (int i = 0; i < 2 * kPerWord; ++i) {
      const int half = i / kPerWord;
      const int part = i % kPerWord;
      const int k = half * kDepth / 2 + member * kPerWord + part;
      a[group][k] = widen(own.a[2 * half], part);
      a[group + 8][k] = widen(own.a[2 * half + 1], part);
      b[k][group] = widen(own.b[half], part);
    }
  }
  for (int group = 0; group < 8; ++group) {
    Row upper{};
    Row lower{};
#pragma GCC unroll 16
    for (int k = 0; k < kDepth; ++k) {
      upper += a[group][k] * b[k];
      lower += a[group + 8][k] * b[k];
    }
#pragma GCC unroll 8
    for (int column = 0; column < 8; ++column) {
      auto& own = *static_cast<Fragments*>(lanes[4 * group + column / 2]);
      own.sums[column % 2] += upper[column];
      own.sums[2 + column % 2] += lower[column];
    }
  }
}

template <class T>
const T* row_given_by(void* lane) {
  return static_cast<const T*>(static_cast<const MatrixRow*>(lane)->address);
}

}  // namespace

void multiply_bf16(void* const* lanes) {
  multiply<2>(lanes, [](uint32_t word, int i) { return std::bit_cast<float>(word >> 16 * i << 16); });
}

void multiply_f16(void* const* lanes) {
  multiply<2>(lanes, [](uint32_t word, int i) {
    return static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(word >> 16 * i)));
  });
}

void multiply_tf32(void* const* lanes) {
  multiply<1>(lanes, [](uint32_t word, int) { return std::bit_cast<float>(word & ~0x1FFFU); });
}

void load_plain(void* const* lanes) {
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      static_cast<MatrixRow*>(lanes[lane])->words[matrix] =
          row_given_by<uint32_t>(lanes[8 * matrix + lane / 4])[lane % 4];
    }
  }
}

void load_transposed(void* const* lanes) {
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      void* const* rows = lanes + 8 * matrix + lane % 4 * 2;
      static_cast<MatrixRow*>(lanes[lane])->words[matrix] =
          row_given_by<uint16_t>(rows[0])[lane / 4] | uint32_t{row_given_by<uint16_t>(rows[1])[lane / 4]} << 16;
    }
  }
}

}  // namespace treadle::harness
