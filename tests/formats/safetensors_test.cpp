#include "formats/safetensors.h"

#include "core/random.h"
#include "support/files.h"

namespace treadle::test {
namespace {

using testing::ElementsAre;

class SafetensorsFile : public testing::Test {
 protected:
  void write_sample() const {
    const NamedTensors tensors = {{"matrix", HostTensor::from_floats({2, 2}, {1, -2, 0.5, 257})},
                                  {"scalar", HostTensor::from_floats({}, {0.1F})},
                                  {"ids", HostTensor::from_ints({3}, {7, -1, 9})}};
    const std::vector<NamedType> entries = {{"matrix", {DType::kBF16, {2, 2}}}, {"scalar", f32({})}, {"ids", i32({3})}};
    write_safetensors(path, entries, [&](const std::string& name) { return tensors.at(name); }, {{"step", "12"}});
  }

  void write_raw(const std::string& header, size_t data_bytes) const {
    const uint64_t length = header.size();
    write_file(path, std::string(reinterpret_cast<const char*>(&length), 8) + header + std::string(data_bytes, '\0'));
  }

  auto reading() const {
    return [this] { read_safetensors(path); };
  }

  ScratchFolder folder;
  Path path = folder / "file.safetensors";
};

TEST_F(SafetensorsFile, ReadsBackWhatWasWrittenInTheAnnouncedTypes) {
  write_sample();
  const auto [tensors, metadata] = read_safetensors(path);
  EXPECT_EQ(metadata, (Metadata{{"step", "12"}}));
  EXPECT_EQ(tensors.at("matrix").type, (TensorType{DType::kBF16, {2, 2}}));
  EXPECT_THAT(tensors.at("matrix").to_floats(), ElementsAre(1, -2, 0.5, 256));
  EXPECT_THAT(tensors.at("scalar").to_floats(), ElementsAre(0.1F));
  EXPECT_THAT(tensors.at("ids").to_floats(), ElementsAre(7, -1, 9));
}

TEST_F(SafetensorsFile, RefusesEveryTruncation) {
  write_sample();
  const std::string whole = read_file(path);
  for (size_t size = whole.size(); size-- > 0;) {
    std::filesystem::resize_file(path, size);
    EXPECT_THAT(reading(), FailsWith(path.string())) << size;
  }
}

TEST_F(SafetensorsFile, NeverPointsOutsideACorruptFile) {
  write_sample();
  const std::string whole = read_file(path);
  const Random random(1);
  int refused = 0;
  for (uint64_t trial = 0; trial < 200; ++trial) {
    std::string bytes = whole;
    const std::string_view replacements = "0123456789-.e,[]{}\"\xff";
    bytes[random.below(bytes.size(), 2 * trial)] = replacements[random.below(replacements.size(), 2 * trial + 1)];
    write_file(path, bytes);
    try {
      int64_t total = 0;
      for (const auto& [name, tensor] : read_safetensors(path).tensors) total += tensor.type.bytes();
      EXPECT_EQ(total, 24);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

TEST_F(SafetensorsFile, SaysWhatIsWrongWithAHeader) {
  const auto tensor = [](const char* name, const char* dtype, const char* shape, const char* offsets) {
    return std::string("\"") + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
           offsets + "}";
  };
  const std::string first = tensor("a", "F32", "[1]", "[0,4]") + ",";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {tensor("a", "F8_E4M3", "[8]", "[0,8]"), "F8_E4M3"},
      {tensor("a", "F32", "[4611686018427387906]", "[0,8]"), "impossibly large"},
      {tensor("a", "F32", "[0,4294967296,4294967296]", "[0,0]"), "impossibly large"},
      {tensor("a", "F32", "[-2]", "[0,8]"), "shape"},
      {tensor("a", "F32", "[2.0]", "[0,8]"), "shape"},
      {tensor("a", "F32", "[2]", "[8,0]"), "do not span"},
      {tensor("a", "F32", "[2]", "[0]"), "do not span"},
      {tensor("a", "F32", "[2]", "[18446744073709551608,0]"), "data_offsets"},
      {tensor("a", "F32", "[3]", "[0,12]"), "cut short"},
      {tensor("a", "F32", "[1]", "[4,8]"), "gap"},
      {tensor("a", "F32", "[1]", "[0,4]"), "4 bytes follow"},
      {first + tensor("b", "F32", "[2]", "[0,8]"), "overlaps"},
      {first + R"("__metadata__":{"step":1})", "not a string"},
      {R"("a":)" + std::string(100'000, '[') + std::string(100'000, ']'), "dtype"},
  };
  for (const auto& [entries, message] : cases) {
    write_raw("{" + entries + "}", 8);
    EXPECT_THAT(reading(), FailsWith(message));
  }
}

TEST_F(SafetensorsFile, AFailedWriteKeepsTheOldFile) {
  write_sample();
  const std::vector<NamedType> entries = {{"large", {DType::kF16, {1}}}};
  const auto too_large = [](const std::string&) { return HostTensor::from_floats({1}, {70000}); };
  EXPECT_THAT([&] { write_safetensors(path, entries, too_large); }, FailsWith("too large for f16"));
  EXPECT_EQ(read_safetensors(path).tensors.size(), 3);
  EXPECT_THAT(std::vector<Path>(std::filesystem::directory_iterator(folder.path()), {}), ElementsAre(path));
}

}  // namespace
}  // namespace treadle::test
