#include "text/splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <new>
#include <string>

#include "core/error.h"

namespace treadle {
namespace {

using Code = std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)>;
using MatchData = std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)>;

constexpr size_t kMostSteps = 64;  // Each is a level of recursion.

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// Null, with `error` set, if `source` is not valid.
Code try_to_compile(std::string_view source, int& error) {
  // Without PCRE2_ALT_EXTENDED_CLASS, "&&" in a class is silently two ampersands and not an intersection.
  constexpr uint32_t kOptions =
      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_ALT_EXTENDED_CLASS | PCRE2_NEVER_BACKSLASH_C;
  PCRE2_SIZE offset = 0;
  return {pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(), kOptions, &error, &offset, nullptr),
          pcre2_code_free};
}

// `rest` starts with a backslash and a letter. Returns their translation, and takes what it translated off `rest`.
std::string translate_escape(std::string_view& rest) {
  std::string escape(rest.substr(0, 2));
  rest.remove_prefix(2);
  require(!std::string_view("bBhHKvVwW").contains(escape[1]), "{} is not supported in a split pattern", escape);
  // PCRE2's own \s also takes U+180E.
  if (escape == "\\s") return "\\p{White_Space}";
  if (escape == "\\S") return "\\P{White_Space}";
  // PCRE2's \p{Han} also takes the punctuation used with that script.
  if (const size_t close = rest.find('}'); (escape == "\\p" || escape == "\\P") && close != std::string_view::npos) {
    std::string script = escape + "{sc:" + std::string(rest.substr(1, close));
    if (int error = 0; try_to_compile(script, error)) {
      rest.remove_prefix(close + 1);
      return script;
    }
  }
  return escape;
}

std::string to_pcre2_dialect(std::string_view rest) {
  std::string result;
  while (!rest.empty()) {
    if (rest.size() >= 2 && rest[0] == '\\') {
      result += translate_escape(rest);
      continue;
    }
    // Oniguruma repeats "{1,3}+", where PCRE2 makes it possessive.
    require(rest[0] < '0' || rest[0] > '9' || !rest.substr(1).starts_with("}+"),
            "\"+\" after a counted repeat is not supported in a split pattern");
    result += rest[0];
    rest.remove_prefix(1);
  }
  return result;
}

Code compile(std::string_view pattern) {
  int error = 0;
  Code code = try_to_compile(to_pcre2_dialect(pattern), error);
  if (!code) fail("the split pattern {} is not valid: {}", pattern, describe(error));
  uint32_t matches_empty = 0;
  pcre2_pattern_info(code.get(), PCRE2_INFO_MATCHEMPTY, &matches_empty);
  require(matches_empty == 0, "the split pattern {} can match an empty text, which is not supported", pattern);
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // Where this fails, pcre2_match interprets the pattern.
  return code;
}

}  // namespace

struct Splitter::Step {
  Code code;
  SplitRule rule;
};

struct Splitter::Walk {
  MatchData match;
  const Visitor& visit;

  void split(std::string_view text, std::span<const Step> steps) const {
    if (text.empty()) return;
    if (steps.empty()) return visit(text);
    const Step& step = steps.front();
    size_t done = 0;
    while (done < text.size()) {
      const int outcome = pcre2_match(step.code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), done,
                                      PCRE2_NO_UTF_CHECK, match.get(), nullptr);
      if (outcome == PCRE2_ERROR_NOMATCH) break;
      if (outcome < 0) fail("the split pattern {} gave up on this text: {}", step.rule.pattern, describe(outcome));
      const PCRE2_SIZE* edges = pcre2_get_ovector_pointer(match.get());
      const size_t start = edges[0];  // Copied, because the later steps use `match` too.
      const size_t end = edges[1];
      if (step.rule.keeps_gaps) split(text.substr(done, start - done), steps.subspan(1));
      if (step.rule.keeps_matches) split(text.substr(start, end - start), steps.subspan(1));
      done = end;
    }
    if (step.rule.keeps_gaps) split(text.substr(done), steps.subspan(1));
  }
};

Splitter::Splitter(std::span<const SplitRule> rules) {
  require(rules.size() <= kMostSteps, "{} pre-tokenizers are more than the {} supported", rules.size(), kMostSteps);
  for (const SplitRule& rule : rules) steps_.push_back({compile(rule.pattern), rule});
}

Splitter::~Splitter() = default;

void Splitter::for_each_word(std::string_view text, const Visitor& visit) const {
  const Walk walk{MatchData(pcre2_match_data_create(1, nullptr), pcre2_match_data_free), visit};
  if (!walk.match) throw std::bad_alloc();
  walk.split(text, steps_);
}

}  // namespace treadle
