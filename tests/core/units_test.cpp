#include "core/units.h"

#include "core/random.h"
#include "support/files.h"

namespace treadle::test {
namespace {

TEST(Units, RoundingCarriesIntoTheNextUnit) {
  EXPECT_EQ(format_count(999), "999");
  EXPECT_EQ(format_count(999.6), "1.0k");
  EXPECT_EQ(format_count(99'960), "100k");
  EXPECT_EQ(format_count(999'600), "1.0M");
  EXPECT_EQ(format_bytes(512), "512 B");
  EXPECT_EQ(format_bytes(1.23e9), "1.2 GB");
  EXPECT_EQ(format_duration(42.2), "42s");
  EXPECT_EQ(format_duration(59.6), "1m 00s");
  EXPECT_EQ(format_duration(3599.6), "1h 00m");
  EXPECT_EQ(format_duration(7800), "2h 10m");
}

TEST(Units, CountsAndTimesAreReadAsTyped) {
  EXPECT_EQ(parse_count("12", "--size"), 12);
  EXPECT_EQ(parse_count("800k", "--size"), 800'000);
  EXPECT_EQ(parse_count("10m", "--size"), 10'000'000);
  EXPECT_EQ(parse_count("1.5B", "--size"), 1'500'000'000);
  EXPECT_EQ(parse_duration("0.5", "--time"), 0.5);
  EXPECT_EQ(parse_duration("20m", "--time"), 1200);
  EXPECT_EQ(parse_duration("1h30m", "--time"), 5400);
  EXPECT_EQ(parse_duration("2d", "--time"), 172'800);
}

TEST(Units, APrintedCountReadsBackWithinItsRounding) {
  for (int i = 0; i < 1000; ++i) {
    const double count = std::round(std::pow(10, 11 * Random(1).uniform(i)));
    EXPECT_NEAR(parse_count(format_count(count), "count"), count, 0.05 * count);
  }
}

TEST(Units, NonsenseIsRefusedByName) {
  for (const std::string text : {"", "0", "-5", "ten", "5x", "5mm", "nan", "inf", "1e999", "1e20", "5 "}) {
    EXPECT_THAT([&] { parse_count(text, "--size"); }, FailsWith("--size is \"" + text + '"'));
    EXPECT_THAT([&] { parse_duration(text, "--time"); }, FailsWith("--time is \"" + text + '"'));
  }
}

}  // namespace
}  // namespace treadle::test
