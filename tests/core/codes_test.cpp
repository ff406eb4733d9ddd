#include "core/codes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "core/host_tensor.h"
#include "core/random.h"

namespace treadle::test {
namespace {

using enum DType;

constexpr int64_t kCount = 1024;

double half_at(const uint8_t* bytes) {
  const int exponent = bytes[1] >> 2 & 31;
  const int fraction = (bytes[1] & 3) << 8 | bytes[0];
  return (bytes[1] >= 128 ? -1 : 1) * std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
}

// Element i of the block `b`, spelled out for each encoding without the table of layouts.
double element(DType dtype, const uint8_t* b, int i) {
  const auto bits = [&](int byte, int shift, int count) { return b[byte] >> shift & ((1 << count) - 1); };
  const auto nibble = [&](int at) { return bits(at + i / 32 * 16 + i % 16, i % 32 / 16 * 4, 4); };
  const auto pair = [&](int at) { return bits(at + i / 128 * 32 + i % 32, i % 128 / 32 * 2, 2); };
  const auto k_value = [&](int at, int high) {
    const int g = i / 32;
    const int scale = g < 4 ? bits(4 + g, 0, 6) : bits(8 + g, 0, 4) + 16 * bits(g, 6, 2);
    const int least = g < 4 ? bits(8 + g, 0, 6) : bits(8 + g, 4, 4) + 16 * bits(4 + g, 6, 2);
    return half_at(b) * scale * (bits(at + i / 64 * 32 + i % 32, g % 2 * 4, 4) + 16 * high) - half_at(b + 2) * least;
  };
  const int g = i / 16;
  switch (dtype) {
    case kQ8_0:
      return half_at(b) * static_cast<int8_t>(b[2 + i]);
    case kQ4_0:
      return half_at(b) * (nibble(2) - 8);
    case kQ4_1:
      return half_at(b) * nibble(4) + half_at(b + 2);
    case kQ5_0:
      return half_at(b) * (nibble(6) + 16 * bits(2 + i / 8, i % 8, 1) - 16);
    case kQ5_1:
      return half_at(b) * (nibble(8) + 16 * bits(4 + i / 8, i % 8, 1)) + half_at(b + 2);
    case kQ2_K:
      return half_at(b + 80) * bits(g, 0, 4) * pair(16) - half_at(b + 82) * bits(g, 4, 4);
    case kQ3_K:
      return half_at(b + 108) * (bits(96 + g % 8, g / 8 * 4, 4) + 16 * bits(104 + g % 4, g / 4 * 2, 2) - 32) *
             (pair(32) - (bits(i % 32, i / 32, 1) == 1 ? 0 : 4));
    case kQ4_K:
      return k_value(16, 0);
    case kQ5_K:
      return k_value(48, bits(16 + i % 32, i / 32, 1));
    case kQ6_K:
      return half_at(b + 208) * static_cast<int8_t>(b[192 + g]) *
             (bits(i / 128 * 64 + i % 64, i % 128 / 64 * 4, 4) + 16 * pair(128) - 32);
    case kIQ4_NL:
      return half_at(b) * kNonlinearLevels[nibble(2)];
    case kIQ4_XS:
      return half_at(b) * (bits(4 + i / 64, i / 32 % 2 * 4, 4) + 16 * bits(2 + i / 128, i / 32 % 4 * 2, 2) - 32) *
             kNonlinearLevels[nibble(8)];
    default:
      return half_at(b + 64) * (pair(0) - 1);
  }
}

class EveryEncoding : public testing::TestWithParam<DType> {};

TEST_P(EveryEncoding, AnyRangeOfRandomBlocksIsReadExactly) {
  const DType dtype = GetParam();
  const int64_t block = block_elements(dtype);
  const Random random(1);
  std::vector<uint8_t> bytes(1 + bytes_for(dtype, 8 * kCount));
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(256 * random.uniform(i));
  const HostTensor tensor{{dtype, {8, kCount}}, reinterpret_cast<const std::byte*>(&bytes[1])};
  for (const auto& [first, count] : {std::pair{0L, 8 * kCount}, {3, 5}, {31, 2}, {250, 700}, {8 * kCount - 1, 1}}) {
    std::vector<float> found(count);
    tensor.read(first, found);
    for (int64_t i = first; i < first + count; ++i) {
      if (!std::isfinite(found[i - first])) continue;  // A scale in 32 has the highest exponent.
      const double expected = element(dtype, &bytes[1 + bytes_for(dtype, i - i % block)], i % block);
      ASSERT_EQ(found[i - first], static_cast<float>(expected)) << i;
    }
  }
  EXPECT_GT(std::ranges::count_if(tensor.to_floats(), [](float x) { return std::isfinite(x); }), 6 * kCount);
}

std::string type_name(const testing::TestParamInfo<DType>& info) { return std::string(format_as(info.param)); }

INSTANTIATE_TEST_SUITE_P(Codes, EveryEncoding,
                         testing::Values(kQ8_0, kQ4_0, kQ4_1, kQ5_0, kQ5_1, kQ2_K, kQ3_K, kQ4_K, kQ5_K, kQ6_K, kIQ4_NL,
                                         kIQ4_XS, kTQ2_0),
                         type_name);

std::vector<float> round_trip(const std::vector<float>& values, DType dtype) {
  std::vector<std::byte> bytes(bytes_for(dtype, std::ssize(values)));
  encode_floats(values, dtype, bytes.data());
  return HostTensor{{dtype, {std::ssize(values)}}, bytes.data()}.to_floats();
}

std::vector<float> normal_values(float deviation) {
  const Random random(2);
  std::vector<float> values(64 * kCount);
  for (size_t i = 0; i < values.size(); ++i) values[i] = deviation * random.normal(i);
  return values;
}

double relative_error(const std::vector<float>& values, DType dtype) {
  const std::vector<float> found = round_trip(values, dtype);
  double error = 0;
  double total = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    error += std::pow(found[i] - values[i], 2);
    total += std::pow(values[i], 2);
  }
  return std::sqrt(error / total);
}

// With the relative error of llama.cpp's quantizer on normal values.
constexpr std::array<std::pair<DType, double>, 9> kWritten = {{{kQ8_0, 0.00535},
                                                               {kQ4_0, 0.0859},
                                                               {kQ4_1, 0.0782},
                                                               {kQ5_0, 0.0427},
                                                               {kQ5_1, 0.0378},
                                                               {kQ4_K, 0.0713},
                                                               {kQ5_K, 0.0361},
                                                               {kQ6_K, 0.0177},
                                                               {kTQ2_0, 0.807}}};

TEST(Quantize, LosesNoMoreThanLlamaCpp) {
  for (const auto& [dtype, theirs] : kWritten) {
    for (const float deviation : {0.02F, 1.0F, 5000.0F}) {
      EXPECT_LT(relative_error(normal_values(deviation), dtype), theirs) << format_as(dtype) << ' ' << deviation;
    }
  }
}

TEST(Quantize, KeepsConstantsAndSurvivesExtremes) {
  for (const auto& [dtype, theirs] : kWritten) {
    for (const float value : {0.0F, 1e-42F, 1e-20F, 1e-9F, 0.37F, -0.37F, 65504.0F, -65504.0F}) {
      EXPECT_THAT(round_trip(std::vector(256, value), dtype),
                  testing::Each(testing::FloatNear(value, 1e-3F * std::abs(value) + 1e-7F)))
          << format_as(dtype);
    }
  }
}

TEST(Quantize, KeepsTernaryWeightsExactly) {
  std::vector<float> values = normal_values(1);
  for (float& value : values) value = std::clamp(std::round(value), -1.0F, 1.0F) * 0x1.234p-6F;
  for (const DType dtype : {kTQ2_0, kQ4_0}) EXPECT_EQ(round_trip(values, dtype), values);
}

}  // namespace
}  // namespace treadle::test
