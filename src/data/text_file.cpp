#include "data/text_file.h"

#include <algorithm>

#include "core/error.h"
#include "data/mapped_pages.h"
#include "text/utf8.h"

namespace treadle {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kReleaseBytes = 4 << 20;

}  // namespace

TextFile::TextFile(const Path& path) : path_(path), file_(path) {
  if (text().starts_with(kByteOrderMark)) position_ = kByteOrderMark.size();
}

std::string_view TextFile::advance_to(size_t end) {
  if (position_ - released_ >= kReleaseBytes) {
    release_around(file_, released_, position_);
    released_ = position_;
  }
  end = std::clamp(end, position_, text().size());
  const size_t furthest = std::min(end + 3, text().size());
  while (end < furthest && continues_character(text()[end])) ++end;

  const std::string_view passed = text().substr(position_, end - position_);
  // UTF-16 of plain English is valid UTF-8 but for its zeros.
  const size_t valid = std::min(valid_utf8_prefix(passed), passed.find('\0'));
  if (valid < passed.size()) {
    fail(
        "{}: the byte 0x{:02X} is not UTF-8 text; save the file as UTF-8, or convert it with `iconv -f UTF-16 -t "
        "UTF-8` or `iconv -f WINDOWS-1252 -t UTF-8`",
        place(position_ + valid), static_cast<unsigned char>(passed[valid]));
  }
  position_ = end;
  return passed;
}

std::string TextFile::place(size_t offset) const {
  int64_t line = 1;
  for (size_t begin = 0; begin < offset; begin += kReleaseBytes) {
    const size_t end = std::min(begin + kReleaseBytes, offset);
    line += std::ranges::count(text().substr(begin, end - begin), '\n');
    release_around(file_, begin, end);
  }
  return path_.string() + ", line " + std::to_string(line);
}

}  // namespace treadle
