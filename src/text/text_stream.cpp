#include "text/text_stream.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/error.h"
#include "text/utf8.h"

namespace treadle {

TextStream::TextStream(const Tokenizer& tokenizer, std::vector<std::string> stops, TextPart part)
    : tokenizer_(tokenizer),
      stops_(std::move(stops)),
      expects_leading_space_(part == TextPart::kStart && tokenizer.adds_leading_space()) {
  for (const std::string& stop : stops_) {
    require(!stop.empty(), "a stop string is empty");
    require_utf8(stop, "a stop string");
  }
  // Of two that end at the same place, the longer must go whole.
  std::ranges::sort(stops_, std::greater{}, [](const std::string& stop) { return stop.size(); });
}

std::string TextStream::push(Token token) {
  std::string_view piece = tokenizer_.piece(token);
  if (stopped_ || piece.empty() || tokenizer_.is_special(token)) return {};
  if (std::exchange(expects_leading_space_, false) && piece[0] == ' ') piece.remove_prefix(1);
  return push_bytes(piece);
}

std::string TextStream::push_bytes(std::string_view bytes) {
  unfinished_ += bytes;
  const size_t finished = unfinished_.size() - unfinished_utf8_suffix(unfinished_);
  accept(std::string_view(unfinished_).substr(0, finished));
  unfinished_.erase(0, finished);
  return release(held_.size() - (stopped_ ? 0 : possible_stop_size()));
}

std::string TextStream::finish() {
  if (!stopped_) accept(std::exchange(unfinished_, {}));
  return release(held_.size());
}

void TextStream::accept(std::string_view bytes) {
  for (const char byte : repair_utf8(bytes)) {
    held_ += byte;
    const auto stop = std::ranges::find_if(stops_, [&](const std::string& text) { return held_.ends_with(text); });
    if (stop != stops_.end()) {
      held_.resize(held_.size() - stop->size());
      stopped_ = true;
      return;
    }
  }
}

// The size of the longest end of the held text with which a stop string starts.
size_t TextStream::possible_stop_size() const {
  std::string_view tail = held_;
  const auto starts_with_tail = [&](const std::string& stop) { return stop.starts_with(tail); };
  while (!tail.empty() && std::ranges::none_of(stops_, starts_with_tail)) tail.remove_prefix(1);
  return tail.size();
}

std::string TextStream::release(size_t size) {
  std::string text = held_.substr(0, size);
  held_.erase(0, size);
  return text;
}

}  // namespace treadle
