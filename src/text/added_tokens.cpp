#include "text/added_tokens.h"

#include "text/utf8.h"

namespace treadle {
namespace {

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_white_space(first_character(text).code)) text.remove_prefix(first_character(text).size);
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty() && is_white_space(last_character(text).code)) text.remove_suffix(last_character(text).size);
  return text;
}

}  // namespace

void AddedTokenFinder::add(std::string_view spelling, const AddedToken& token, bool guarded) {
  spellings_.add(spelling, static_cast<int32_t>(tokens_.size()));
  tokens_.push_back(token);
  guarded_.push_back(guarded);
  starts_token_[static_cast<unsigned char>(spelling[0])] = true;
  all_special_ = all_special_ && token.special;
}

void AddedTokenFinder::split(std::string_view text, std::string_view marks, Specials specials,
                             std::vector<Token>& tokens, const Visitor& visit) const {
  const bool skips_specials = specials == Specials::kAsText;
  const bool searches = !tokens_.empty() && !(skips_specials && all_special_);
  bool first = true;
  for (size_t at = 0; searches && at < text.size();) {
    const bool may_match = starts_token_[static_cast<unsigned char>(text[at])];
    ByteTrie::Match match = may_match ? spellings_.longest_at_start(text.substr(at)) : ByteTrie::Match{};
    const auto has_mark = [&](char mark) {
      return !marks.empty() && marks.substr(marks.size() - text.size() + at, match.size).contains(mark);
    };
    // One that is only partly marked must not hide a shorter or later one that is not.
    while (match.size > 0 && guarded_[match.value] && has_mark('\1') && has_mark('\0')) {
      match = spellings_.longest_at_start(text.substr(at, match.size - 1));
    }
    const AddedToken& token = tokens_[match.value];
    if (match.size == 0) {
      ++at;
    } else if ((skips_specials && token.special) || (guarded_[match.value] && has_mark('\1'))) {
      at += match.size;
    } else {
      std::string_view before = text.substr(0, at);
      if (token.strips_left) before = without_trailing_space(before);
      if (!before.empty()) visit(before, first);
      tokens.push_back(token.id);
      text.remove_prefix(at + match.size);
      if (token.strips_right) text = without_leading_space(text);
      at = 0;
      first = false;
    }
  }
  if (!text.empty()) visit(text, first);
}

}  // namespace treadle
