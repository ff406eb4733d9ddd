#include "text/utf8.h"

#include <utf8proc.h>

#include "core/random.h"
#include "support/files.h"

namespace treadle {
namespace {

TEST(Utf8, ValidPrefixAgreesWithUtf8proc) {
  constexpr std::string_view kEdges = "a\x7F\x80\x8F\x90\x9F\xA0\xBF\xC0\xC1\xC2\xDF\xE0\xE1\xED\xEF\xF0\xF1\xF4\xF5";
  for (uint64_t seed = 0; seed < 100000; ++seed) {
    std::string text(seed % 11, 'a');
    for (int index = 0; index < 5; ++index) text += kEdges[Random(seed).below(kEdges.size(), index)];
    utf8proc_ssize_t expected = 0;
    for (utf8proc_int32_t code = 0; expected < std::ssize(text);) {
      const auto size =
          utf8proc_iterate(reinterpret_cast<const uint8_t*>(&text[expected]), std::ssize(text) - expected, &code);
      if (size < 0) break;
      expected += size;
    }
    ASSERT_EQ(valid_utf8_prefix(text), expected) << testing::PrintToString(text);
  }
}

TEST(Utf8, OnlyTheStartOfAValidCharacterIsUnfinished) {
  EXPECT_EQ(unfinished_utf8_suffix("a\xF0\x9F\xA6"), 3);
  EXPECT_EQ(unfinished_utf8_suffix("a\xD1"), 1);
  EXPECT_EQ(unfinished_utf8_suffix("a🦙"), 0);
  EXPECT_EQ(unfinished_utf8_suffix("a\x80"), 0);
  EXPECT_EQ(unfinished_utf8_suffix("a\xED\xA0"), 0);  // would be a surrogate
}

TEST(Utf8, RepairReplacesEachBrokenCharacterOnce) {
  EXPECT_EQ(repair_utf8("x\xF0\x9F\xA6y\x80\xFFщ\xD1"), "x\uFFFDy\uFFFD\uFFFDщ\uFFFD");
}

}  // namespace
}  // namespace treadle
