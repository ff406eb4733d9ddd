#include <algorithm>
#include <array>

#include "core/error.h"
#include "text/json_tables.h"
#include "text/spelling.h"
#include "text/tokenizer_config.h"
#include "text/tokenizer_json.h"

namespace treadle {
namespace {

const std::string& type_of(const SortedJson& step) { return text_of(step.at("type")); }

// The steps of a stage such as "normalizer", with every Sequence opened.
std::vector<const SortedJson*> steps_of(const SortedJson& file, const char* stage, const char* list) {
  std::vector<const SortedJson*> steps;
  std::vector<const SortedJson*> pending;
  if (const SortedJson* root = find_field(file, stage)) pending.push_back(root);
  while (!pending.empty()) {
    const SortedJson* step = pending.back();
    pending.pop_back();
    if (type_of(*step) != "Sequence") {
      steps.push_back(step);
      continue;
    }
    for (const SortedJson& inner : list_of(step->at(list))) pending.push_back(&inner);
  }
  std::ranges::reverse(steps);
  return steps;
}

std::string escape_for_pattern(std::string_view literal) {
  std::string pattern;
  for (const char byte : literal) {
    if (std::string_view("\\^$.|?*+()[]{}").contains(byte)) pattern += '\\';
    pattern += byte;
  }
  return pattern;
}

SplitRule read_split(const SortedJson& step) {
  const SortedJson& pattern = step.at("pattern");
  const SortedJson* regex = find_field(pattern, "Regex");
  SplitRule rule{regex != nullptr ? text_of(*regex) : escape_for_pattern(text_of(pattern.at("String")))};
  const std::string& behavior = text_of(step.at("behavior"));
  if (behavior == "Removed") {
    rule.keeps_matches = flag(step, "invert");
    rule.keeps_gaps = !rule.keeps_matches;
  } else {
    require(behavior == "Isolated", "the Split behavior {} is not supported", behavior);
  }
  return rule;
}

class Reader {
 public:
  Reader(std::string_view text, const SortedJson& config)
      : tables_(read_json_tables(text)),
        file_(parse_object(tables_.outline, "it")),
        config_(config),
        model_(file_.at("model")) {}

  TokenizerRules read() && {
    check_model();
    read_normalizers();
    read_pre_tokenizers();
    check_alphabet();
    read_vocabulary();
    check_every_byte_is_known();
    read_merges();
    read_added_tokens();
    add_configured_tokens(rules_, config_);
    read_sequence_marks();
    return std::move(rules_);
  }

 private:
  void check_model() const {
    if (find_field(model_, "type") != nullptr) {
      require(type_of(model_) == "BPE", "the model type {} is not supported, only BPE", type_of(model_));
    }
    const SortedJson* dropout = find_field(model_, "dropout");
    require(dropout == nullptr || dropout->get<double>() == 0, "BPE dropout is not supported");
    for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      const SortedJson* value = find_field(model_, affix);
      require(value == nullptr || text_of(*value).empty(), "{} is not supported", affix);
    }
  }

  void read_normalizers() {
    bool first = true;
    for (const SortedJson* step : steps_of(file_, "normalizer", "normalizers")) {
      const std::string& type = type_of(*step);
      const auto* form = std::find(kNormalFormNames.begin() + 1, kNormalFormNames.end(), type);
      if (form != kNormalFormNames.end()) {
        require(first, "the normalizer {} is supported only as the first", type);
        rules_.normal_form = static_cast<NormalForm>(form - kNormalFormNames.begin());
      } else if (type == "Prepend") {
        require(text_of(step->at("prepend")) == kSpaceSign && !rules_.prepends_space,
                "the normalizer Prepend is supported only for one \"{}\"", kSpaceSign);
        rules_.prepends_space = true;
      } else if (type == "Replace") {
        const SortedJson* from = find_field(step->at("pattern"), "String");
        require(from != nullptr && text_of(*from) == " " && text_of(step->at("content")) == kSpaceSign,
                "the normalizer Replace is supported only from a space to \"{}\"", kSpaceSign);
        rules_.alphabet = Alphabet::kCharacters;
        rules_.signs_spaces = true;
      } else {
        fail("the normalizer {} is not supported", type);
      }
      first = false;
    }
  }

  void read_pre_tokenizers() {
    const std::vector<const SortedJson*> steps = steps_of(file_, "pre_tokenizer", "pretokenizers");
    for (const SortedJson* step : steps) {
      const std::string& type = type_of(*step);
      require(!byte_level_, "the pre-tokenizer {} is not supported after ByteLevel", type);
      if (type == "Metaspace") {
        require(steps.size() == 1, "the pre-tokenizer Metaspace is supported only on its own");
        read_metaspace(*step);
        return;
      }
      // Gemma splits at spaces after it has replaced them all.
      if (type == "Split" && rules_.signs_spaces && step->at("pattern") == SortedJson{{"String", " "}} &&
          !flag(*step, "invert"))
        continue;
      if (type == "ByteLevel") {
        read_byte_level(*step);
      } else if (type == "Split") {
        rules_.splits.push_back(read_split(*step));
      } else if (type == "Digits") {
        rules_.splits.push_back({flag(*step, "individual_digits") ? "\\p{N}" : "\\p{N}+"});
      } else {
        fail("the pre-tokenizer {} is not supported", type);
      }
      require(rules_.alphabet == Alphabet::kBytes, "the pre-tokenizer {} is not supported after Replace", type);
    }
  }

  void read_byte_level(const SortedJson& step) {
    byte_level_ = true;
    if (flag(step, "add_prefix_space")) {
      require(rules_.splits.empty(), "add_prefix_space is not supported after another pre-tokenizer");
      rules_.space_prefix = SpacePrefix::kEvery;
    }
    if (flag(step, "use_regex", true)) rules_.splits.push_back({std::string(kGpt2Pattern)});
  }

  void read_metaspace(const SortedJson& step) {
    require(text_of(step.at("replacement")) == kSpaceSign, "Metaspace is supported only with \"{}\"", kSpaceSign);
    rules_.alphabet = Alphabet::kCharacters;
    const std::string scheme = flag(step, "add_prefix_space", true) ? step.value("prepend_scheme", "always") : "never";
    if (scheme == "always") {
      rules_.space_prefix = SpacePrefix::kEvery;
    } else if (scheme == "first") {
      rules_.space_prefix = SpacePrefix::kFirst;
    } else {
      require(scheme == "never", "the prepend_scheme {} is not supported", scheme);
    }
    if (flag(step, "split", true)) rules_.splits.push_back({" [^ ]*"});
  }

  void check_alphabet() const {
    const bool characters = rules_.alphabet == Alphabet::kCharacters;
    require(characters ? flag(model_, "byte_fallback") : byte_level_,
            "BPE is supported only with the pre-tokenizer ByteLevel, or with byte_fallback and \"{}\" for a space",
            kSpaceSign);
    require(characters || !rules_.prepends_space, "the normalizer Prepend is not supported with ByteLevel");
    for (const SortedJson* step : steps_of(file_, "decoder", "decoders")) {
      constexpr std::array<std::string_view, 5> kForCharacters{"Replace", "ByteFallback", "Fuse", "Strip", "Metaspace"};
      const std::string& type = type_of(*step);
      require(characters ? std::ranges::contains(kForCharacters, type) : type == "ByteLevel",
              "the decoder {} is not supported", type);
    }
  }

  void read_vocabulary() {
    const size_t size = tables_.vocabulary.size();
    require(size > 0, "the vocabulary is empty");
    const SortedJson* added = find_field(file_, "added_tokens");
    const size_t capacity = size + (added == nullptr ? 0 : added->size());
    ids_ = TextIndex(capacity);
    rules_.pieces.reserve(capacity);
    rules_.pieces.resize(size);
    for (const auto& [spelling, id] : tables_.vocabulary) {
      // Ids may have gaps, but not so many that a small file asks for much memory.
      require(id < 2 * size && !spelling.empty(), "\"{}\" has no valid id in a vocabulary of {}", spelling, size);
      define(spelling, static_cast<Token>(id), read_spelling(spelling, rules_.alphabet));
    }
  }

  void define(std::string_view spelling, Token id, Piece piece) {
    if (id >= std::ssize(rules_.pieces)) rules_.pieces.resize(id + 1);
    require(rules_.pieces[id].bytes.empty(), "\"{}\" has the id {}, which another token has too", spelling, id);
    require(ids_.add(spelling, id), "two tokens are both \"{}\"", spelling);
    rules_.pieces[id] = std::move(piece);
  }

  // Otherwise encoding could need the unknown token, or an unusual fallback.
  void check_every_byte_is_known() const {
    const bool fallback = flag(model_, "byte_fallback");
    if (fallback || find_field(model_, "unk_token") != nullptr)
      require_every_byte(rules_, fallback ? "byte_fallback" : "an unk_token");
  }

  void read_merges() {
    rules_.prefers_whole_words = flag(model_, "ignore_merges");
    require(model_.at("merges").is_array(), "the merges have the wrong type");
    rules_.merges.reserve(tables_.merges.size());
    for (const SpelledMerge& merge : tables_.merges) add_spelled_merge(rules_, ids_, merge);
  }

  void read_added_tokens() {
    const SortedJson* entries = find_field(file_, "added_tokens");
    if (entries == nullptr) return;
    for (const SortedJson& entry : list_of(*entries)) {
      const std::string& content = text_of(entry.at("content"));
      // Hugging Face's tokenizers numbers added tokens by itself, whatever the file says.
      if (ids_.find(content) == kNoToken) define(content, static_cast<Token>(ids_.size()), {content});
      const Token id = ids_.find(content);
      const auto stated_id = entry.at("id").get<int64_t>();
      require(id == stated_id, "the added token \"{}\" has the id {}, expected {}", content, stated_id, id);
      rules_.added_tokens.push_back(read_added_token(entry, id));
    }
  }

  // The token that the post-processor puts before a text.
  std::optional<Token> read_opening_token() const {
    std::optional<Token> opening;
    for (const SortedJson* step : steps_of(file_, "post_processor", "processors")) {
      const std::string& type = type_of(*step);
      if (type == "ByteLevel") continue;  // It changes only offsets.
      require(type == "TemplateProcessing", "the post-processor {} is not supported", type);
      const SortedJson::array_t& parts = list_of(step->at("single"));
      require(!parts.empty() && parts.size() <= (opening ? 1 : 2) && parts.back().contains("Sequence"),
              "TemplateProcessing is supported only with at most one token, before the text");
      if (parts.size() == 1) continue;
      const std::string& name = text_of(parts[0].at("SpecialToken").at("id"));
      opening = ids_.find(name);
      require(opening != kNoToken, "TemplateProcessing needs \"{}\", which is not in the vocabulary", name);
    }
    return opening;
  }

  // Where the configuration is silent, as GPT-2's is, transformers' tokenizer classes supply the usual names.
  std::optional<Token> usual_mark(std::string_view usual_name) const {
    for (const std::string_view name : {kEndOfText, usual_name}) {
      const auto token = std::ranges::find(rules_.added_tokens, name, &AddedToken::content);
      if (token != rules_.added_tokens.end() && token->special) return token->id;
    }
    return std::nullopt;
  }

  void read_sequence_marks() {
    const std::optional<Token> opening = read_opening_token();
    rules_.bos = opening ? opening : usual_mark("<s>");
    rules_.eos = usual_mark("</s>");
    rules_.adds_bos = opening.has_value();
    set_configured_marks(rules_, config_);
  }

  const JsonTables tables_;
  const SortedJson file_;
  const SortedJson& config_;
  const SortedJson& model_;
  TokenizerRules rules_;
  bool byte_level_ = false;
  TextIndex ids_;  // by spelling
};

}  // namespace

TokenizerRules parse_tokenizer_json(std::string_view text, const SortedJson& config) {
  return Reader(text, config).read();
}

}  // namespace treadle
