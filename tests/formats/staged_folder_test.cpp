#include "formats/staged_folder.h"

#include "core/output_file.h"
#include "support/files.h"

namespace treadle::test {
namespace {

TEST(StagedFolder, LeavesNothingUnlessCommitted) {
  const ScratchFolder folder;
  write_file(StagedFolder(folder / "out").path() / "file", "text");
  EXPECT_TRUE(is_empty(folder.path()));
}

TEST(StagedFolder, MakesTheDestinationOrAddsToIt) {
  const ScratchFolder folder;
  for (const auto& [name, text] : {std::pair("kept", "first"), {"replaced", "old"}, {"replaced", "new"}}) {
    const StagedFolder staged(folder / "out/");
    write_file(staged.path() / name, text);
    staged.commit();
  }
  EXPECT_EQ(read_file(folder / "out/kept"), "first");
  EXPECT_EQ(read_file(folder / "out/replaced"), "new");
  EXPECT_EQ(std::distance(std::filesystem::recursive_directory_iterator(folder.path()), {}), 3);
}

}  // namespace
}  // namespace treadle::test
