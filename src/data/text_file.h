// A UTF-8 file that is read once, from its start to its end.
#pragma once

#include <string>
#include <string_view>

#include "core/input_file.h"

namespace treadle {

class TextFile {
 public:
  explicit TextFile(const Path& path);

  // The whole file. What lies before position() has been read.
  std::string_view text() const { return file_.text(); }
  // Starts after any byte-order mark.
  size_t position() const { return position_; }
  // Moves on to `end`, or to the end of the character that holds it, and returns the bytes passed. Throws unless they
  // are UTF-8.
  std::string_view advance_to(size_t end);
  // Such as "notes.txt, line 37". It counts the lines, so it is for errors only.
  std::string place(size_t offset) const;

 private:
  Path path_;
  MappedFile file_;
  size_t position_ = 0;
  size_t released_ = 0;
};

}  // namespace treadle
