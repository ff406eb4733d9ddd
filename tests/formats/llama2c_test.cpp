#include "formats/llama2c.h"

#include <array>
#include <limits>

#include "support/files.h"

namespace treadle::test {
namespace {

// Width 4, feed-forward 6, 2 layers of 2 heads in 1 group, 5 tokens, a context of 3, and its own head.
constexpr std::array<int32_t, 7> kHeader = {4, 6, 2, 2, 1, -5, 3};
constexpr size_t kFloats = 20 + 2 * (4 + 16 + 8 + 8 + 16 + 4 + 3 * 24) + 4 + 6 + 20;

// Each float is its own index.
void write_counting_file(const Path& path, const std::array<int32_t, 7>& header, size_t float_count) {
  std::vector<float> floats(float_count);
  for (size_t i = 0; i < float_count; ++i) floats[i] = i;
  OutputFile file(path);
  file.write(std::as_bytes(std::span(header)));
  file.write(std::as_bytes(std::span(floats)));
  file.commit();
}

TEST(Llama2c, HoldsEachKindOfTensorForAllLayersInTurn) {
  const ScratchFolder folder;
  write_counting_file(folder / "model.bin", kHeader, kFloats);
  const auto [header, tensors] = read_llama2c(folder / "model.bin");
  EXPECT_EQ(header, (Llama2cHeader{4, 6, 2, 2, 1, 5, 3, false}));
  EXPECT_EQ(tensors.at("layers.1.attention_norm.weight").to_floats()[0], 24);
  EXPECT_EQ(tensors.at("layers.0.attention.wk.weight").type, f32({2, 4}));
  EXPECT_EQ(tensors.at("layers.0.attention.wk.weight").to_floats()[0], 60);
  EXPECT_EQ(tensors.at("output.weight").to_floats().back(), kFloats - 1);
}

TEST(Llama2c, RefusesAFileOfAnotherLength) {
  const ScratchFolder folder;
  const auto reading = [&] { read_llama2c(folder / "model.bin"); };
  write_counting_file(folder / "model.bin", kHeader, kFloats + 1);
  EXPECT_THAT(reading, FailsWith("4 bytes longer"));
  for (size_t size = sizeof(kHeader) + 4 * kFloats; size-- > 0;) {
    std::filesystem::resize_file(folder / "model.bin", size);
    EXPECT_THAT(reading, FailsWith(size < sizeof(kHeader) ? "only" : "cut short"));
  }
}

TEST(Llama2c, RefusesImpossibleSizes) {
  const ScratchFolder folder;
  for (size_t field = 0; field < kHeader.size(); ++field) {
    for (const int32_t size : {0, std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()}) {
      std::array<int32_t, 7> header = kHeader;
      header[field] = size;
      write_counting_file(folder / "model.bin", header, kFloats);
      EXPECT_THAT([&] { read_llama2c(folder / "model.bin"); }, FailsWith("impossible sizes"));
    }
  }
}

}  // namespace
}  // namespace treadle::test
