// A text that knows which of its bytes came from someone who may not write special tokens.
#pragma once

#include <string>
#include <string_view>

namespace treadle {

class MarkedText {
 public:
  MarkedText() = default;
  explicit MarkedText(std::string_view bytes, bool marked = false) { append(bytes, marked); }

  std::string_view bytes() const { return bytes_; }
  // One for each byte: 1 if it is marked, or else 0.
  std::string_view marks() const { return marks_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  bool is_marked(size_t at) const { return marks_[at] != 0; }
  bool has_marks() const { return marks_.contains('\1'); }

  MarkedText& append(std::string_view bytes, bool marked = false) {
    bytes_ += bytes;
    marks_.append(bytes.size(), marked ? '\1' : '\0');
    return *this;
  }

  MarkedText& append(const MarkedText& other, size_t start = 0, size_t count = std::string::npos) {
    bytes_.append(other.bytes_, start, count);
    marks_.append(other.marks_, start, count);
    return *this;
  }

  MarkedText substr(size_t start, size_t count = std::string::npos) const {
    MarkedText part;
    part.append(*this, start, count);
    return part;
  }

  // These two compare the marks too.
  bool starts_with(const MarkedText& start) const {
    return bytes_.starts_with(start.bytes_) && marks_.starts_with(start.marks_);
  }
  bool ends_with(const MarkedText& end) const { return bytes_.ends_with(end.bytes_) && marks_.ends_with(end.marks_); }

 private:
  std::string bytes_;
  std::string marks_;
};

}  // namespace treadle
