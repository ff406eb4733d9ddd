// Cutting text into words, the stretches inside which merges happen.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer_rules.h"

namespace treadle {

// Safe to use from several threads.
class Splitter {
 public:
  using Visitor = std::function<void(std::string_view word)>;

  // Patterns are in Oniguruma's dialect, as in tokenizer.json. Throws where PCRE2 would read one differently.
  explicit Splitter(std::span<const SplitRule> rules);
  ~Splitter();
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;

  // `text` is valid UTF-8. No word is empty.
  void for_each_word(std::string_view text, const Visitor& visit) const;

 private:
  struct Step;
  struct Walk;

  std::vector<Step> steps_;
};

}  // namespace treadle
