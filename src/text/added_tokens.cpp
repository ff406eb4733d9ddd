#include "text/added_tokens.h"

#include "text/utf8.h"

namespace treadle {
namespace {

size_t edge(size_t node, char byte) { return node * 256 + static_cast<unsigned char>(byte); }

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_white_space(first_character(text).code)) text.remove_prefix(first_character(text).size);
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty() && is_white_space(last_character(text).code)) text.remove_suffix(last_character(text).size);
  return text;
}

}  // namespace

void AddedTokenFinder::add(std::string_view spelling, const AddedToken& token) {
  size_t node = 0;
  for (const char byte : spelling) node = children_.try_emplace(edge(node, byte), children_.size() + 1).first->second;
  tokens_.try_emplace(node, token);
  starts_token_[static_cast<unsigned char>(spelling[0])] = true;
  all_special_ = all_special_ && token.special;
}

AddedTokenFinder::Match AddedTokenFinder::longest_at_start(std::string_view text) const {
  Match match;
  size_t node = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto child = children_.find(edge(node, text[at]));
    if (child == children_.end()) break;
    node = child->second;
    if (const auto token = tokens_.find(node); token != tokens_.end()) match = {&token->second, at + 1};
  }
  return match;
}

void AddedTokenFinder::split(std::string_view text, Specials specials, std::vector<Token>& tokens,
                             const Visitor& visit) const {
  const bool skips_specials = specials == Specials::kAsText;
  const bool searches = !tokens_.empty() && !(skips_specials && all_special_);
  bool first = true;
  for (size_t at = 0; searches && at < text.size();) {
    const Match match =
        starts_token_[static_cast<unsigned char>(text[at])] ? longest_at_start(text.substr(at)) : Match{};
    if (match.token == nullptr) {
      ++at;
    } else if (skips_specials && match.token->special) {
      at += match.size;
    } else {
      std::string_view before = text.substr(0, at);
      if (match.token->strips_left) before = without_trailing_space(before);
      if (!before.empty()) visit(before, first);
      tokens.push_back(match.token->id);
      text.remove_prefix(at + match.size);
      if (match.token->strips_right) text = without_leading_space(text);
      at = 0;
      first = false;
    }
  }
  if (!text.empty()) visit(text, first);
}

}  // namespace treadle
