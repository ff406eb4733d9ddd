// Cuts text into documents, and long documents into parts, wherever the blocks that it arrives in end.
#pragma once

#include <bitset>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace treadle {

inline constexpr std::string_view kWhiteSpace = " \t\r\n";

constexpr std::string_view trimmed(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
  return text.empty() ? text : text.substr(text.find_first_not_of(kWhiteSpace));
}

constexpr bool is_blank(std::string_view text) { return text.find_first_not_of(kWhiteSpace) == std::string_view::npos; }

struct DocumentPart {
  std::string_view text;  // Valid during the call. Only a last part can be empty.
  bool first = false;
  bool last = false;
};

struct CutRules {
  // Each ends a document and is dropped, with the line end right after it. Empty ones are ignored.
  std::vector<std::string> separators;
  // Given the start of a long document's rest, which may end inside a character, the length of its next part.
  std::function<size_t(std::string_view)> last_cut;
  size_t part_bytes = 1 << 16;  // What counts as long.
};

// CRLF becomes LF, and documents of white space alone are left out.
class DocumentCutter {
 public:
  DocumentCutter(CutRules rules, std::function<void(const DocumentPart&)> take);

  void add(std::string_view block);
  // Ends a file or a record, and returns whether it had a document.
  bool finish();

 private:
  void append_with_plain_line_ends(std::string_view block);
  size_t separator_length_at(size_t offset) const;
  void cut_documents(size_t limit);
  void give(std::string_view text, bool last);

  CutRules rules_;
  std::function<void(const DocumentPart&)> take_;
  std::bitset<256> starts_separator_;
  size_t lookahead_ = 1;  // Enough for a separator, its line end, and a CR whose LF is still to come.

  std::string pending_;  // Not yet given.
  size_t searched_ = 0;  // No separator starts in this much of it.
  bool in_document_ = false;
  bool had_document_ = false;
};

}  // namespace treadle
