#include "core/json.h"
#include "text/merge_order.h"
#include "text/spelling.h"
#include "text/tokenizer_json.h"

namespace treadle {
namespace {

std::string spell_token(const TokenizerRules& rules, Token id) { return spell(rules.pieces[id], rules.alphabet); }

// Null for no step, and the step itself for one.
Json sequence_of(const char* list, const Json::array_t& steps) {
  if (steps.size() <= 1) return steps.empty() ? Json() : steps.front();
  return {{"type", "Sequence"}, {list, steps}};
}

Json replace_step(std::string_view from, std::string_view to) {
  return {{"type", "Replace"}, {"pattern", {{"String", from}}}, {"content", to}};
}

Json byte_level_step(bool uses_regex) {
  return {{"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", true}, {"use_regex", uses_regex}};
}

Json normalizer_of(const TokenizerRules& rules) {
  Json::array_t steps;
  if (rules.normal_form != NormalForm::kNone) {
    steps.push_back({{"type", kNormalFormNames[static_cast<size_t>(rules.normal_form)]}});
  }
  if (rules.prepends_space) steps.push_back({{"type", "Prepend"}, {"prepend", kSpaceSign}});
  if (rules.signs_spaces) steps.push_back(replace_step(" ", kSpaceSign));
  return sequence_of("normalizers", steps);
}

Json pre_tokenizer_of(const TokenizerRules& rules) {
  if (rules.alphabet == Alphabet::kCharacters) {
    if (rules.space_prefix == SpacePrefix::kNone) return nullptr;
    return {{"type", "Metaspace"}, {"replacement", kSpaceSign}, {"prepend_scheme", "first"}, {"split", false}};
  }
  Json::array_t steps;
  for (const SplitRule& rule : rules.splits) {
    steps.push_back(
        {{"type", "Split"}, {"pattern", {{"Regex", rule.pattern}}}, {"behavior", "Isolated"}, {"invert", false}});
  }
  const bool ends_as_gpt2 = !steps.empty() && rules.splits.back().pattern == kGpt2Pattern;
  if (ends_as_gpt2) steps.pop_back();
  steps.push_back(byte_level_step(ends_as_gpt2));
  return sequence_of("pretokenizers", steps);
}

Json post_processor_of(const TokenizerRules& rules) {
  if (!rules.adds_bos) return nullptr;
  const std::string bos = spell_token(rules, *rules.bos);
  const auto part = [](const char* kind, std::string_view id, int type) {
    return Json{{kind, {{"id", id}, {"type_id", type}}}};
  };
  const Json opening = part("SpecialToken", bos, 0);
  const Json first = part("Sequence", "A", 0);
  Json step{{"type", "TemplateProcessing"},
            {"single", Json::array({opening, first})},
            {"pair", Json::array({opening, first, part("SpecialToken", bos, 1), part("Sequence", "B", 1)})}};
  step["special_tokens"][bos] = {{"id", bos}, {"ids", Json::array({*rules.bos})}, {"tokens", Json::array({bos})}};
  return step;
}

Json decoder_of(const TokenizerRules& rules) {
  if (rules.alphabet == Alphabet::kBytes) return byte_level_step(true);
  Json::array_t steps{replace_step(kSpaceSign, " "), {{"type", "ByteFallback"}}, {{"type", "Fuse"}}};
  if (rules.adds_leading_space()) steps.push_back({{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}});
  return sequence_of("decoders", steps);
}

Json model_of(const TokenizerRules& rules) {
  Json model{{"type", "BPE"},
             {"byte_fallback", rules.alphabet == Alphabet::kCharacters},
             {"ignore_merges", rules.prefers_whole_words},
             {"vocab", Json::object()},
             {"merges", Json::array()}};
  // Appended directly, because operator[] would search all the earlier keys.
  auto& vocabulary = model["vocab"].get_ref<Json::object_t&>();
  vocabulary.reserve(rules.pieces.size());
  for (Token id = 0; id < std::ssize(rules.pieces); ++id) {
    if (!rules.pieces[id].bytes.empty()) vocabulary.emplace_back(spell_token(rules, id), id);
  }
  Json& merges = model["merges"];
  for (const Merge& merge : merges_of(rules)) merges.push_back(spell_merge(rules, merge));
  return model;
}

}  // namespace

std::string to_tokenizer_json(const TokenizerRules& rules) {
  Json file{{"version", "1.0"},
            {"added_tokens", Json::array()},
            {"normalizer", normalizer_of(rules)},
            {"pre_tokenizer", pre_tokenizer_of(rules)},
            {"post_processor", post_processor_of(rules)},
            {"decoder", decoder_of(rules)}};
  for (const AddedToken& token : rules.added_tokens) {
    file["added_tokens"].push_back({{"id", token.id},
                                    {"content", token.content},
                                    {"single_word", false},
                                    {"lstrip", token.strips_left},
                                    {"rstrip", token.strips_right},
                                    {"normalized", token.normalized},
                                    {"special", token.special}});
  }
  file["model"] = model_of(rules);
  return json_text(file, 2) + '\n';
}

}  // namespace treadle
