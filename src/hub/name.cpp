#include "hub/name.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

namespace treadle {
namespace {

// The Hub's own rule. The cache joins an owner and a name with "--".
bool is_hub_word(std::string_view word) {
  constexpr size_t kLongestWord = 96;
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !word.empty() && word.size() <= kLongestWord && is_letter(word.front()) && is_letter(word.back()) &&
         std::ranges::all_of(word, [&](char letter) { return is_letter(letter) || letter == '-' || letter == '.'; }) &&
         !word.contains("--") && !word.contains("..");
}

}  // namespace

std::optional<HubName> HubName::parse(std::string_view text) {
  const std::string_view repository = text.substr(0, text.find(':'));
  const size_t slash = repository.find('/');
  if (slash == std::string_view::npos || !is_hub_word(repository.substr(0, slash)) ||
      !is_hub_word(repository.substr(slash + 1))) {
    return {};
  }
  return HubName{std::string(repository), std::string(text.substr(std::min(text.size(), repository.size() + 1)))};
}

bool is_safe_file_name(std::string_view name) {
  const std::filesystem::path path(name);
  return std::ranges::none_of(name, [](unsigned char letter) { return std::iscntrl(letter) != 0; }) &&
         path.is_relative() && path.has_filename() &&
         std::ranges::none_of(path, [](const std::filesystem::path& part) { return part == "." || part == ".."; });
}

}  // namespace treadle
