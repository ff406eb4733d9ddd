#include "support/files.h"

#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "core/json.h"
#include "core/output_file.h"
#include "core/resource_limit.h"

namespace treadle::test {
namespace {

class Files : public testing::Test {
 protected:
  int64_t file_count() const { return std::distance(std::filesystem::directory_iterator(scratch.path()), {}); }

  ScratchFolder scratch;
  Path path = scratch / "file";
};

TEST_F(Files, OldContentsStayUntilTheCommit) {
  write_file(path, "old");
  OutputFile file(path);
  file.write("new ");
  file.write("text");
  EXPECT_EQ(read_file(path), "old");
  file.commit();
  EXPECT_EQ(read_file(path), "new text");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, AnAbandonedFileLeavesNothing) {
  OutputFile(path).write("half");
  EXPECT_EQ(file_count(), 0);
}

TEST_F(Files, AFullDiskIsAnErrorAndKeepsTheOldContents) {
  write_file(path, "old");
  const auto overfill = [&] {
    const ResourceLimit limit(RLIMIT_FSIZE, 100);
    write_file(path, std::string(1000, 'x'));
  };
  EXPECT_THAT(overfill, FailsWith("cannot write " + path.string()));
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, UnusablePathsAreNamed) {
  EXPECT_THAT([&] { read_file(path); }, FailsWith(path.string() + ": No such file"));
  EXPECT_THAT([&] { write_file(path / "inner", ""); }, FailsWith(path.string()));
  EXPECT_THAT([&] { read_file(scratch.path()); }, FailsWith("directory"));
  EXPECT_THAT([&] { return MappedFile(scratch.path()); }, FailsWith("a folder"));
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  EXPECT_THAT([&] { return MappedFile(path); }, FailsWith("a pipe"));
  EXPECT_THAT([&] { make_folder(path / "inner"); }, FailsWith("cannot make the folder " + path.string()));
}

TEST_F(Files, MappedBytesStayReadableAfterRelease) {
  for (const size_t size : {0, 1, 100'000}) {
    const std::string text(size, 'x');
    write_file(path, text);
    const MappedFile file(path);
    file.release(file.bytes());
    EXPECT_EQ(file.text(), text);
    EXPECT_EQ(read_file(path), text);
  }
}

TEST_F(Files, JsonKeepsItsOrderAndItsNumbers) {
  const Json value = {{"z", 0.1 + 0.2}, {"a", {int64_t{1} << 62, nullptr, "щ\n"}}};
  write_json(path, value);
  EXPECT_EQ(read_json(path), value);
  EXPECT_EQ(read_json(path).begin().key(), "z");
}

TEST(Json, AnErrorNamesTheOriginAndThePlace) {
  const auto parse = [] { parse_json("{\n\"a\": 1,\n}", "config.json"); };
  EXPECT_THAT(parse, FailsWith("config.json is not valid JSON"));
  EXPECT_THAT(parse, FailsWith("line 3"));
  for (const char* text : {"", "[1", "1e999", "\"\xFF\""}) {
    EXPECT_THAT([&] { parse_json(text, "x"); }, FailsWith("x is not valid JSON"));
  }
}

TEST(Json, DeepNestingIsRefused) {
  EXPECT_THAT([] { parse_json(std::string(1'000'000, '['), "x"); }, FailsWith("nests deeper"));
}

TEST(Json, BytesThatAreNotUtf8AreReplaced) { EXPECT_EQ(json_text(Json("a\xFF")), "\"a\uFFFD\""); }

}  // namespace
}  // namespace treadle::test
