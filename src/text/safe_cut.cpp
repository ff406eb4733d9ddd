// A split pattern is any regular expression, so a cut is found in two steps: propose a place where the patterns in use
// end a word whatever follows, and then try it on the text around that place.
#include "text/safe_cut.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <optional>

#include "text/utf8.h"

namespace treadle {
namespace {

constexpr int kMostTrials = 256;  // bounds the time under a pattern whose words end elsewhere

bool is_in(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category >= first && category <= last;
}

// Punctuation may keep the line ends after it, and a word may keep its "'s".
bool ends_word(char32_t before, char32_t after) {
  if (after == ' ') return !is_white_space(before);
  const bool letter_or_digit = is_in(before, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) ||
                               is_in(before, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
  return letter_or_digit && after != '\'' &&
         (is_white_space(after) || is_in(after, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO));
}

bool keeps_tokens(const Tokenizer& tokenizer, std::string_view text, size_t cut, size_t reach) {
  size_t start = cut - std::min(cut, reach);
  while (start > 0 && continues_character(text[start])) --start;
  std::string_view window = text.substr(start, cut - start + reach);
  window.remove_suffix(unfinished_utf8_suffix(window));
  cut -= start;
  return std::ranges::all_of(std::array{Specials::kAsText, Specials::kParse}, [&](Specials specials) {
    std::vector<Token> parts = tokenizer.encode(window.substr(0, cut), specials);
    const std::vector<Token> rest = tokenizer.encode_part(window.substr(cut), specials, TextPart::kContinuation);
    parts.insert(parts.end(), rest.begin(), rest.end());
    return parts == tokenizer.encode(window, specials);
  });
}

// Looks in (0, limit). `text` is valid UTF-8.
std::optional<size_t> last_cut_before(const Tokenizer& tokenizer, std::string_view text, size_t limit, size_t reach) {
  int trials = 0;
  for (size_t cut = limit; cut-- > 1 && trials < kMostTrials;) {
    if (continues_character(text[cut])) continue;
    if (!ends_word(last_character(text.substr(0, cut)).code, first_character(text.substr(cut)).code)) continue;
    if (keeps_tokens(tokenizer, text, cut, reach)) return cut;
    ++trials;
  }
  return std::nullopt;
}

}  // namespace

size_t last_safe_cut(const Tokenizer& tokenizer, std::string_view buffer, size_t reach) {
  buffer.remove_suffix(unfinished_utf8_suffix(buffer));
  if (valid_utf8_prefix(buffer) < buffer.size()) return buffer.size();  // Encoding will say what is wrong.
  // A token may straddle a cut near the end and be completed by what follows, so those are the second choice.
  for (const size_t limit : {buffer.size() - std::min(buffer.size(), reach), buffer.size()}) {
    if (const auto cut = last_cut_before(tokenizer, buffer, limit, reach)) return *cut;
  }
  return buffer.size();
}

}  // namespace treadle
