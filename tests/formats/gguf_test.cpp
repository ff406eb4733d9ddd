#include "formats/gguf.h"

#include <nlohmann/json.hpp>

#include "support/files.h"

namespace treadle::test {
namespace {

using testing::ElementsAre;

template <class T>
std::string raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

std::string u32(uint32_t value) { return raw(value); }
std::string u64(uint64_t value) { return raw(value); }
std::string text(const std::string& value) { return u64(value.size()) + value; }

std::string matrix_entry(const std::string& name, uint64_t rows, uint64_t columns, uint32_t type, uint64_t offset) {
  return text(name) + u32(2) + u64(columns) + u64(rows) + u32(type) + u64(offset);
}

// By default, a float32 matrix of 2 by 3.
struct Contents {
  uint32_t version = 3;
  std::vector<std::string> keys = {text("a.epsilon") + u32(6) + raw(1e-5F),
                                   text("a.words") + u32(9) + u32(8) + u64(2) + text("x") + text(""),
                                   text("a.signed") + u32(3) + raw(int16_t{-3}), text("b.flag") + u32(7) + raw(true)};
  std::vector<std::string> tensors = {matrix_entry("m", 2, 3, 0, 0)};
  size_t alignment = 32;
  std::string data = raw(std::array<float, 6>{1, 2, 3, 4, 5, 6});

  std::string bytes() const {
    std::string header = "GGUF" + u32(version) + u64(tensors.size()) + u64(keys.size());
    for (const std::string& key : keys) header += key;
    for (const std::string& tensor : tensors) header += tensor;
    return header + std::string(-header.size() % alignment, '\0') + data;
  }
};

class GgufFile : public testing::Test {
 protected:
  auto reading(const std::string& bytes) const {
    write_file(path, bytes);
    return [this] { return Gguf(path); };
  }

  ScratchFolder folder;
  Path path = folder / "model.gguf";
};

TEST_F(GgufFile, GivesMetadataByPrefixAndRowMajorTensors) {
  for (const uint32_t version : {2, 3}) {
    const Gguf gguf = reading(Contents{.version = version}.bytes())();
    EXPECT_EQ(json_text(gguf.metadata("a.")), R"({"epsilon":1e-05,"signed":-3,"words":["x",""]})");
    EXPECT_EQ(json_text(gguf.metadata("b.")), R"({"flag":true})");
    EXPECT_EQ(gguf.tensors().at("m").type, f32({2, 3}));
    EXPECT_THAT(gguf.tensors().at("m").to_floats(), ElementsAre(1, 2, 3, 4, 5, 6));
  }
}

TEST_F(GgufFile, FollowsItsOwnAlignment) {
  const Contents contents{.keys = {text("general.alignment") + u32(4) + u32(256)}, .alignment = 256};
  EXPECT_THAT(reading(contents.bytes())().tensors().at("m").to_floats(), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST_F(GgufFile, IsRefusedIfCutAnywhere) {
  const std::string whole = Contents().bytes();
  reading(whole);
  for (size_t size = whole.size(); size-- > 0;) {
    std::filesystem::resize_file(path, size);
    EXPECT_THAT([&] { return Gguf(path); }, FailsWith("cut short")) << size;
  }
}

TEST_F(GgufFile, IsRefusedWithTheCause) {
  constexpr uint64_t kHuge = uint64_t{1} << 62;
  const auto with_key = [](const std::string& key) { return Contents{.keys = {key}}.bytes(); };
  const auto with_tensor = [](const std::string& entry) { return Contents{.tensors = {entry}}.bytes(); };
  const std::string flag = text("k") + u32(7) + raw(true);
  const std::string row = matrix_entry("m", 1, 2, 0, 0);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"version https://git-lfs", "does not start with"},
      {Contents{.version = 1}.bytes(), "version 1"},
      {Contents{.version = 3 << 24}.bytes(), "big-endian"},
      {"GGUF" + u32(3) + u64(kHuge) + u64(0), "tensors, and the limit"},
      {"GGUF" + u32(3) + u64(0) + u64(kHuge), "keys, and the limit"},
      {with_key(u64(kHuge)), "bytes in a name"},
      {with_key(text("\x1b[2J")), "printable"},
      {with_key(text("k") + u32(8) + u64(~uint64_t{0})), "cut short"},
      {with_key(text("k") + u32(9) + u32(10) + u64(kHuge)), "elements in an array"},
      {with_key(text("k") + u32(9) + u32(9) + u64(1)), "array of arrays"},
      {with_key(text("k") + u32(13)), "unknown type 13"},
      {with_key(text("general.alignment") + u32(4) + u32(0)), "general.alignment"},
      {Contents{.keys = {flag, flag}}.bytes(), "key k twice"},
      {with_tensor(text("m") + u32(~0U)), "dimensions"},
      {with_tensor(matrix_entry("m", 0, 3, 0, 0)), "dimension of zero"},
      {with_tensor(matrix_entry("m", kHuge, 4, 0, 0)), "impossibly large"},
      {with_tensor(matrix_entry("m", 2, 3, 12, 0)), "not whole blocks of 256"},
      {with_tensor(matrix_entry("m", 1, 256, 16, 0)), "the type IQ2_XXS"},
      {with_tensor(matrix_entry("m", 2, 3, 99, 0)), "unknown type 99"},
      {with_tensor(matrix_entry("m", 1, 2, 0, 4)), "not aligned"},
      {with_tensor(matrix_entry("m", 2, 4, 0, ~uint64_t{31})), "cut short"},
      {Contents{.tensors = {row, matrix_entry("n", 1, 2, 0, 0)}}.bytes(), "n overlaps"},
      {Contents{.tensors = {row, matrix_entry("m", 1, 2, 0, 32)}, .data = std::string(64, '\0')}.bytes(), "m twice"},
  };
  for (const auto& [bytes, message] : cases) EXPECT_THAT(reading(bytes), FailsWith(message));
}

}  // namespace
}  // namespace treadle::test
