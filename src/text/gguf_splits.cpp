#include "text/gguf_splits.h"

#include <algorithm>

#include "core/error.h"

namespace treadle {
namespace {

constexpr std::string_view kDigit = R"(\p{N})";
constexpr std::string_view kGpt4Pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
                                          R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
                                           R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen35Pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}|)"
                                            R"( ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kGpt4oPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|)"
    R"(\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kKimiPattern =
    R"([\p{Han}]+|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
// DeepSeek's files have line ends as they are, not escaped.
constexpr std::string_view kDeepSeek3Pattern =
    R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|)"
    "[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+";

std::vector<SplitRule> split_rules(const NamedSplits& named) {
  std::vector<SplitRule> rules;
  rules.reserve(named.patterns.size());
  for (const std::string_view pattern : named.patterns) rules.push_back({std::string(pattern)});
  return rules;
}

}  // namespace

std::span<const NamedSplits> named_splits() {
  constexpr NormalForm kAsIs = NormalForm::kNone;
  static const std::vector<NamedSplits> table{
      {{"gpt-2", "phi-2", "gigachat", "mellum", "exaone4", "jais"}, {kGpt2Pattern}},
      {{"olmo", "mpt"}, {kGpt2Pattern}, NormalForm::kNfc},
      {{"smollm", "starcoder", "refact", "command-r", "codeshell", "exaone", "minerva-7b"}, {kDigit, kGpt2Pattern}},
      {{"llama-bpe", "llama3", "llama-v3", "falcon3", "lfm2"}, {kGpt4Pattern}, kAsIs, true, true},
      {{"dbrx", "smaug-bpe", "glm4", "chatglm-bpe"}, {kGpt4Pattern}},
      {{"qwen2", "deepseek-r1-qwen"}, {kQwen2Pattern}, NormalForm::kNfc},
      {{"stablelm2", "hunyuan"}, {kQwen2Pattern}},
      {{"qwen35"}, {kQwen35Pattern}, NormalForm::kNfc},
      {{"gpt-4o", "llama4"}, {kGpt4oPattern}, kAsIs, true},
      {{"tekken"}, {kTekkenPattern}, kAsIs, true, true},
      {{"kimi-k2"}, {kKimiPattern}, kAsIs, true},
      {{"deepseek-coder"},
       {"[\r\n]", R"(\s?\p{L}+)", R"(\s?\p{P}+)", "[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+", kDigit}},
      {{"deepseek-v3", "hunyuan-dense"},
       {R"(\p{N}{1,3})", "[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+", kDeepSeek3Pattern}},
      {{"falcon"}, {R"([\p{P}\$\+<=>\^~\|`]+)", kGpt2Pattern, "[0-9][0-9][0-9]"}}};
  return table;
}

void set_named_splits(TokenizerRules& rules, std::string_view name) {
  for (const NamedSplits& named : named_splits()) {
    if (!std::ranges::contains(named.names, name)) continue;
    rules.splits = split_rules(named);
    rules.normal_form = named.normal_form;
    rules.prefers_whole_words = named.prefers_whole_words;
    rules.adds_bos = named.adds_bos;
    return;
  }
  fail("the split rule \"{}\" in tokenizer.ggml.pre is not supported", name);
}

std::string_view name_of_splits(const TokenizerRules& rules) {
  // Where nothing merges, it does not matter where words end.
  const bool takes_any = rules.splits.empty() && rules.merges.empty() && rules.scores.empty();
  for (const NamedSplits& named : named_splits()) {
    if ((takes_any || split_rules(named) == rules.splits) && named.normal_form == rules.normal_form &&
        named.prefers_whole_words == rules.prefers_whole_words) {
      return named.names.front();
    }
  }
  std::string patterns;
  for (const SplitRule& rule : rules.splits) patterns += (patterns.empty() ? "" : " then ") + rule.pattern;
  fail("llama.cpp has no rule known here that splits words by {}, {} a normalizer and {} ignore_merges",
       patterns.empty() ? "nothing" : patterns, rules.normal_form == NormalForm::kNone ? "without" : "with",
       rules.prefers_whole_words ? "with" : "without");
}

}  // namespace treadle
