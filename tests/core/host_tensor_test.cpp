#include "core/host_tensor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

namespace treadle::test {
namespace {

using testing::ElementsAre;

std::vector<uint16_t> encoded(const std::vector<float>& values, DType dtype) {
  std::vector<uint16_t> codes(values.size());
  encode_floats(values, dtype, reinterpret_cast<std::byte*>(codes.data()));
  return codes;
}

// Reads from an odd address, as a file may ask.
std::vector<float> decoded(const std::vector<uint16_t>& codes, DType dtype) {
  std::vector<std::byte> bytes(1 + 2 * codes.size());
  std::memcpy(&bytes[1], codes.data(), 2 * codes.size());
  return HostTensor{{dtype, {std::ssize(codes)}}, &bytes[1]}.to_floats();
}

TEST(HostTensor, ReadsAnyPartAsFloats) {
  std::vector<float> part(2);
  HostTensor::from_floats({2, 2}, {1, 2, 3, 4}).read(1, part);
  EXPECT_THAT(part, ElementsAre(2, 3));
  HostTensor::from_ints({3}, {5, -6, 7}).read(1, part);
  EXPECT_THAT(part, ElementsAre(-6, 7));
}

TEST(HostTensor, EveryFiniteHalfWidthValueRoundTrips) {
  for (const auto& [dtype, infinity] : {std::pair{DType::kBF16, 0x7F80}, std::pair{DType::kF16, 0x7C00}}) {
    for (const int sign : {0, 0x8000}) {
      std::vector<uint16_t> codes(infinity);
      std::iota(codes.begin(), codes.end(), sign);
      EXPECT_EQ(encoded(decoded(codes, dtype), dtype), codes);
    }
  }
}

TEST(HostTensor, TiesRoundToEven) {
  EXPECT_THAT(encoded({1, 1 + 0x1p-8F, 1 + 0x3p-8F, 1 + 0x1.1p-8F}, DType::kBF16),
              ElementsAre(0x3F80, 0x3F80, 0x3F82, 0x3F81));
  EXPECT_THAT(encoded({1, 1 + 0x1p-11F, 1 + 0x3p-11F, 0x1p-25F, 0x3p-25F}, DType::kF16),
              ElementsAre(0x3C00, 0x3C00, 0x3C02, 0, 2));
}

TEST(HostTensor, InfinityAndNanSurviveHalfWidth) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (const DType dtype : {DType::kBF16, DType::kF16}) {
    EXPECT_THAT(decoded(encoded({kInfinity, -kInfinity, std::nanf("")}, dtype), dtype),
                ElementsAre(kInfinity, -kInfinity, testing::IsNan()));
  }
  EXPECT_THAT(encoded({65504, 1e5}, DType::kF16), ElementsAre(0x7BFF, 0x7C00));
}

TEST(TensorType, AnyShapeIsAMatrix) {
  const TensorType type = {DType::kBF16, {2, 3, 5}};
  EXPECT_EQ(type.rows(), 6);
  EXPECT_EQ(type.bytes(), 60);
  EXPECT_EQ(format_as(type), "bf16[2, 3, 5]");
  EXPECT_EQ(f32({}).rows(), 1);
  EXPECT_EQ(f32({1 << 20, 1 << 20}).size(), int64_t{1} << 40);
}

}  // namespace
}  // namespace treadle::test
