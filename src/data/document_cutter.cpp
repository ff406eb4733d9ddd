#include "data/document_cutter.h"

#include <algorithm>
#include <utility>

namespace treadle {

DocumentCutter::DocumentCutter(CutRules rules, std::function<void(const DocumentPart&)> take)
    : rules_(std::move(rules)), take_(std::move(take)) {
  std::erase(rules_.separators, "");
  for (const std::string& separator : rules_.separators) {
    starts_separator_.set(static_cast<unsigned char>(separator.front()));
    lookahead_ = std::max(lookahead_, separator.size() + 1);
  }
}

void DocumentCutter::add(std::string_view block) {
  for (size_t at = 0; at < block.size(); at += rules_.part_bytes) {
    append_with_plain_line_ends(block.substr(at, rules_.part_bytes));
    cut_documents(pending_.size() - std::min(lookahead_, pending_.size()));
    if (searched_ < rules_.part_bytes) continue;
    const size_t length = rules_.last_cut(std::string_view(pending_).substr(0, searched_));
    if (length > 0) give(std::string_view(pending_).substr(0, length), false);
    pending_.erase(0, length);
    searched_ -= length;
  }
}

bool DocumentCutter::finish() {
  cut_documents(pending_.size());
  give(pending_, true);
  pending_.clear();
  searched_ = 0;
  return std::exchange(had_document_, false);
}

void DocumentCutter::append_with_plain_line_ends(std::string_view block) {
  if (block.starts_with('\n') && pending_.ends_with('\r')) pending_.pop_back();
  for (size_t at = block.find("\r\n"); at != std::string_view::npos; at = block.find("\r\n")) {
    pending_ += block.substr(0, at);
    block.remove_prefix(at + 1);
  }
  pending_ += block;
}

// That of the longest separator there, or 0.
size_t DocumentCutter::separator_length_at(size_t offset) const {
  size_t length = 0;
  for (const std::string& separator : rules_.separators) {
    if (std::string_view(pending_).substr(offset).starts_with(separator)) length = std::max(length, separator.size());
  }
  return length;
}

// Gives each document whose separator starts before `limit`.
void DocumentCutter::cut_documents(size_t limit) {
  const std::string_view text = pending_;
  size_t start = 0;
  size_t at = searched_;
  while (at < limit) {
    const size_t length = starts_separator_[static_cast<unsigned char>(text[at])] ? separator_length_at(at) : 0;
    if (length == 0) {
      ++at;
      continue;
    }
    give(text.substr(start, at - start), true);
    at += length;
    if (text.substr(at).starts_with('\n')) ++at;
    start = at;
  }
  pending_.erase(0, start);
  searched_ = at - start;
}

void DocumentCutter::give(std::string_view text, bool last) {
  if (last && !in_document_ && is_blank(text)) return;
  take_({.text = text, .first = !in_document_, .last = last});
  in_document_ = !last;
  had_document_ = true;
}

}  // namespace treadle
