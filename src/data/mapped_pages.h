// Keeps resident memory flat while reading a mapped file of any size.
#pragma once

#include <algorithm>

#include "core/input_file.h"

namespace treadle {

// Releases the bytes [begin, end) and the pages that the kernel mapped unasked on both sides of them.
inline void release_around(const MappedFile& file, size_t begin, size_t end) {
  constexpr size_t kHugePage = 2 << 20;  // The most that one page fault maps.
  begin -= std::min(begin, kHugePage);
  end = std::min(end + kHugePage, file.bytes().size());
  file.release(file.bytes().subspan(begin, end - begin));
}

}  // namespace treadle
