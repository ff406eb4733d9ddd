#include "hub/choice.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdio>

#include "core/error.h"

namespace treadle {
namespace {

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

// Such as "model-00002-of-00003.gguf".
struct SplitPart {
  std::string stem;
  int index = 1;
  int count = 0;  // Zero if the name is not that of a part.

  explicit SplitPart(const std::string& file) {
    constexpr size_t kEndingSize = std::string_view("-00001-of-00001.gguf").size();
    stem = file.substr(0, file.size() - std::min(file.size(), kEndingSize));
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): five digits fit, and the result is checked.
    if (std::sscanf(file.c_str() + stem.size(), "-%5d-of-%5d", &index, &count) != 2 || name(index) != file) {
      index = 1;
      count = 0;
    }
  }

  std::string name(int part) const { return fmt::format("{}-{:05}-of-{:05}.gguf", stem, part, count); }
};

// Image encoders and importance matrices are GGUF files too.
bool starts_a_model(const std::string& file) {
  const std::string name = lower_case(file);
  return name.ends_with(".pth") || (name.ends_with(".gguf") && SplitPart(file).index == 1 && !name.contains("mmproj") &&
                                    !name.ends_with("imatrix.gguf"));
}

// An underscore may come before the words but not after, so "q4_k" is not in "q4_k_m", nor "f16" in "bf16".
bool has_words(const std::string& file, const std::string& words) {
  const std::string name = '/' + lower_case(file) + '/';
  const auto is_among = [](char letter, std::string_view set) { return set.contains(letter); };
  for (size_t at = name.find(words, 1); at != std::string::npos; at = name.find(words, at + 1)) {
    if (is_among(name[at - 1], "/-._") && is_among(name[at + words.size()], "/-.")) return true;
  }
  return false;
}

std::string choose_first_file(const std::vector<std::string>& models, const std::string& choice) {
  require(!models.empty(), "it has no GGUF or .pth file");
  if (std::ranges::contains(models, choice)) return choice;
  if (choice.empty() && models.size() == 1) return models.front();
  std::vector<std::string> matches = models;
  const std::string words = choice.empty() ? "q4_k_m" : lower_case(choice);
  std::erase_if(matches, [&](const std::string& file) { return !has_words(file, words); });
  require(matches.size() == 1, "{}; after a colon, give the type or the name of one of {}",
          choice.empty() ? "it has several models"
                         : fmt::format("it has {} for {}", matches.empty() ? "no file" : "several files", choice),
          fmt::to_string(fmt::join(matches.empty() ? models : matches, ", ")));
  return matches.front();
}

}  // namespace

std::vector<std::string> choose_model_files(const std::set<std::string>& files, const std::string& choice) {
  std::vector<std::string> models;
  std::ranges::copy_if(files, std::back_inserter(models), starts_a_model);
  std::vector<std::string> chosen = {choose_first_file(models, choice)};
  const SplitPart first(chosen.front());
  for (int part = 2; part <= first.count; ++part) chosen.push_back(first.name(part));
  return chosen;
}

}  // namespace treadle
