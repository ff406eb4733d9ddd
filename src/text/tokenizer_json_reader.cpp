#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "core/error.h"
#include "text/spelling.h"
#include "text/tokenizer_json.h"

namespace treadle {
namespace {

using Node = nlohmann::json;  // Json's linear search is too slow for a vocabulary.

constexpr size_t kLongestAddedToken = 1024;  // The search takes up to this many steps a byte.

// Null for a key that is absent or null.
const Node* find(const Node& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const std::string& text_of(const Node& node) { return node.get_ref<const std::string&>(); }
const Node::array_t& list_of(const Node& node) { return node.get_ref<const Node::array_t&>(); }
const Node::object_t& entries_of(const Node& node) { return node.get_ref<const Node::object_t&>(); }
const std::string& type_of(const Node& step) { return text_of(step.at("type")); }

bool flag(const Node& object, const char* key, bool otherwise = false) {
  const Node* value = find(object, key);
  return value == nullptr ? otherwise : value->get<bool>();
}

// The steps of a stage such as "normalizer", with every Sequence opened.
std::vector<const Node*> steps_of(const Node& file, const char* stage, const char* list) {
  std::vector<const Node*> steps;
  std::vector<const Node*> pending;
  if (const Node* root = find(file, stage)) pending.push_back(root);
  while (!pending.empty()) {
    const Node* step = pending.back();
    pending.pop_back();
    if (type_of(*step) != "Sequence") {
      steps.push_back(step);
      continue;
    }
    for (const Node& inner : list_of(step->at(list))) pending.push_back(&inner);
  }
  std::ranges::reverse(steps);
  return steps;
}

std::string escape_for_pattern(std::string_view literal) {
  std::string pattern;
  for (const char byte : literal) {
    if (std::string_view("\\^$.|?*+()[]{}").find(byte) != std::string_view::npos) pattern += '\\';
    pattern += byte;
  }
  return pattern;
}

SplitRule read_split(const Node& step) {
  const Node& pattern = step.at("pattern");
  const Node* regex = find(pattern, "Regex");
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
  Reader(const Node& file, const Node& config) : file_(file), config_(config), model_(file.at("model")) {}

  BpeRules read() && {
    check_model();
    read_normalizers();
    read_pre_tokenizers();
    check_alphabet();
    read_vocabulary();
    check_every_byte_is_known();
    read_merges();
    read_added_tokens();
    read_sequence_marks();
    return std::move(rules_);
  }

 private:
  void check_model() const {
    if (find(model_, "type") != nullptr) {
      require(type_of(model_) == "BPE", "the model type {} is not supported, only BPE", type_of(model_));
    }
    const Node* dropout = find(model_, "dropout");
    require(dropout == nullptr || dropout->get<double>() == 0, "BPE dropout is not supported");
    for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      const Node* value = find(model_, affix);
      require(value == nullptr || text_of(*value).empty(), "{} is not supported", affix);
    }
  }

  void read_normalizers() {
    constexpr std::array<std::pair<std::string_view, NormalForm>, 4> kForms{{{"NFC", NormalForm::kNfc},
                                                                             {"NFD", NormalForm::kNfd},
                                                                             {"NFKC", NormalForm::kNfkc},
                                                                             {"NFKD", NormalForm::kNfkd}}};
    bool first = true;
    for (const Node* step : steps_of(file_, "normalizer", "normalizers")) {
      const std::string& type = type_of(*step);
      const auto* form = std::ranges::find_if(kForms, [&](const auto& entry) { return entry.first == type; });
      if (form != kForms.end()) {
        require(first, "the normalizer {} is supported only as the first", type);
        rules_.normal_form = form->second;
      } else if (type == "Prepend") {
        require(text_of(step->at("prepend")) == kSpaceSign && !rules_.prepends_space,
                "the normalizer Prepend is supported only for one \"{}\"", kSpaceSign);
        rules_.prepends_space = true;
      } else if (type == "Replace") {
        const Node* from = find(step->at("pattern"), "String");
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
    const std::vector<const Node*> steps = steps_of(file_, "pre_tokenizer", "pretokenizers");
    for (const Node* step : steps) {
      const std::string& type = type_of(*step);
      require(!byte_level_, "the pre-tokenizer {} is not supported after ByteLevel", type);
      if (type == "Metaspace") {
        require(steps.size() == 1, "the pre-tokenizer Metaspace is supported only on its own");
        read_metaspace(*step);
        return;
      }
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

  void read_byte_level(const Node& step) {
    byte_level_ = true;
    if (flag(step, "add_prefix_space")) {
      require(rules_.splits.empty(), "add_prefix_space is not supported after another pre-tokenizer");
      rules_.space_prefix = SpacePrefix::kEvery;
    }
    if (flag(step, "use_regex", true)) rules_.splits.push_back({std::string(kGpt2Pattern)});
  }

  void read_metaspace(const Node& step) {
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
    for (const Node* step : steps_of(file_, "decoder", "decoders")) {
      constexpr std::array<std::string_view, 5> kForCharacters{"Replace", "ByteFallback", "Fuse", "Strip", "Metaspace"};
      const std::string& type = type_of(*step);
      require(characters ? std::ranges::count(kForCharacters, type) > 0 : type == "ByteLevel",
              "the decoder {} is not supported", type);
    }
  }

  void read_vocabulary() {
    const Node::object_t& vocabulary = entries_of(model_.at("vocab"));
    require(!vocabulary.empty(), "the vocabulary is empty");
    rules_.pieces.resize(vocabulary.size());
    ids_.reserve(vocabulary.size());
    for (const auto& [spelling, number] : vocabulary) {
      // Ids may have gaps, but not so many that a small file asks for much memory.
      require(number.is_number_unsigned() && number.get<size_t>() < 2 * vocabulary.size() && !spelling.empty(),
              "\"{}\" has no valid id in a vocabulary of {}", spelling, vocabulary.size());
      define(spelling, number.get<Token>(), read_spelling(spelling, rules_.alphabet));
    }
  }

  void define(std::string_view spelling, Token id, Piece piece) {
    if (id >= std::ssize(rules_.pieces)) rules_.pieces.resize(id + 1);
    require(rules_.pieces[id].bytes.empty(), "\"{}\" has the id {}, which another token has too", spelling, id);
    rules_.pieces[id] = std::move(piece);
    ids_.emplace(spelling, id);
  }

  // Otherwise encoding could need the unknown token, or an unusual fallback.
  void check_every_byte_is_known() const {
    const bool fallback = flag(model_, "byte_fallback");
    if (!fallback && find(model_, "unk_token") == nullptr) return;
    for (int byte = 0; byte < 256; ++byte) {
      const auto known_as = [&](PieceKind kind) {
        return ids_.contains(spell({{static_cast<char>(byte)}, kind}, rules_.alphabet));
      };
      require(known_as(PieceKind::kText) ||
                  (rules_.alphabet == Alphabet::kCharacters && known_as(PieceKind::kFallbackByte)),
              "the vocabulary lacks the byte 0x{:02X}, which is not supported with {}", byte,
              fallback ? "byte_fallback" : "an unk_token");
    }
  }

  Token id_of(std::string_view spelling, std::string_view user) const {
    const auto found = ids_.find(spelling);
    require(found != ids_.end(), "{} needs \"{}\", which is not in the vocabulary", user, spelling);
    return found->second;
  }

  void read_merges() {
    rules_.prefers_whole_words = flag(model_, "ignore_merges");
    for (const Node& merge : list_of(model_.at("merges"))) {
      const auto rank = static_cast<int32_t>(rules_.merges.size());
      std::string_view left;
      std::string_view right;
      if (merge.is_string()) {
        const std::string_view both = text_of(merge);
        const size_t space = both.find(' ');
        left = both.substr(0, space);
        if (space != std::string_view::npos) right = both.substr(space + 1);
      } else if (list_of(merge).size() == 2) {
        left = text_of(merge[0]);
        right = text_of(merge[1]);
      }
      require(!right.empty(), "merge {} is not a pair of pieces", rank + 1);
      rules_.merges.push_back(
          {id_of(left, "a merge"), id_of(right, "a merge"), id_of(std::string(left).append(right), "a merge"), rank});
    }
  }

  void read_added_tokens() {
    if (const Node* tokens = find(file_, "added_tokens")) {
      for (const Node& token : list_of(*tokens)) read_added_token(token, token.at("id").get<int64_t>());
    }
    // transformers also adds those that only the configuration has.
    const Node* configured = find(config_, "added_tokens_decoder");
    if (configured == nullptr) return;
    while (const Node* token = find(*configured, std::to_string(rules_.pieces.size()).c_str())) {
      read_added_token(*token, std::ssize(rules_.pieces));
    }
  }

  void read_added_token(const Node& token, int64_t stated_id) {
    const std::string& content = text_of(token.at("content"));
    require(!content.empty() && content.size() <= kLongestAddedToken, "added token {} has {} bytes, expected 1 to {}",
            stated_id, content.size(), kLongestAddedToken);
    require(!flag(token, "single_word"), "single_word is not supported, in the added token \"{}\"", content);
    // Hugging Face's tokenizers numbers added tokens by itself, whatever the file says.
    if (!ids_.contains(content)) define(content, static_cast<Token>(ids_.size()), {content});
    const Token id = ids_.at(content);
    require(id == stated_id, "the added token \"{}\" has the id {}, expected {}", content, stated_id, id);
    const bool special = flag(token, "special");
    rules_.added_tokens.push_back(
        {id, content, special, flag(token, "normalized", !special), flag(token, "lstrip"), flag(token, "rstrip")});
  }

  // The token that the post-processor puts before a text.
  std::optional<Token> read_opening_token() const {
    std::optional<Token> opening;
    for (const Node* step : steps_of(file_, "post_processor", "processors")) {
      const std::string& type = type_of(*step);
      if (type == "ByteLevel") continue;  // It changes only offsets.
      require(type == "TemplateProcessing", "the post-processor {} is not supported", type);
      const Node::array_t& parts = list_of(step->at("single"));
      require(!parts.empty() && parts.size() <= (opening ? 1 : 2) && parts.back().contains("Sequence"),
              "TemplateProcessing is supported only with at most one token, before the text");
      if (parts.size() == 2) opening = id_of(text_of(parts[0].at("SpecialToken").at("id")), type);
    }
    return opening;
  }

  // Where the configuration is silent, as GPT-2's is, transformers' tokenizer classes supply the usual names.
  std::optional<Token> read_mark(const char* key, std::string_view usual_name) const {
    if (const Node* mark = find(config_, key)) {
      return id_of(text_of(mark->is_object() ? mark->at("content") : *mark),
                   std::string(key) + " in the configuration");
    }
    if (config_.contains(key)) return std::nullopt;
    for (const std::string_view name : {kEndOfText, usual_name}) {
      const auto token = std::ranges::find(rules_.added_tokens, name, &AddedToken::content);
      if (token != rules_.added_tokens.end() && token->special) return token->id;
    }
    return std::nullopt;
  }

  void read_sequence_marks() {
    const std::optional<Token> opening = read_opening_token();
    rules_.bos = opening ? opening : read_mark("bos_token", "<s>");
    rules_.eos = read_mark("eos_token", "</s>");
    rules_.adds_bos = rules_.bos && flag(config_, "add_bos_token", opening.has_value());
    require(!flag(config_, "add_eos_token"), "add_eos_token is not supported; set it to false in the configuration");
  }

  const Node& file_;
  const Node& config_;
  const Node& model_;
  BpeRules rules_;
  bool byte_level_ = false;
  std::unordered_map<std::string_view, Token> ids_;  // by spelling; the keys point into the JSON
};

// The message is "[json.exception.<kind>] <cause>".
std::string_view cause_of(const Node::exception& error) {
  const std::string_view message = error.what();
  return message.substr(message.find(' ') + 1);
}

Node parse_object(const std::string& text, std::string_view what) {
  try {
    Node object = Node::parse(text);
    require(object.is_object(), "{} is not a JSON object", what);
    return object;
  } catch (const Node::exception& error) {
    fail("{} is not valid JSON: {}", what, cause_of(error));
  }
}

}  // namespace

BpeRules parse_tokenizer_json(const HuggingFaceFiles& files) {
  const Node file = parse_object(files.tokenizer, "it");
  const Node config = parse_object(files.config, kTokenizerConfigFile);
  try {
    return Reader(file, config).read();
  } catch (const Node::exception& error) {
    fail("a field is missing or has the wrong type: {}", cause_of(error));
  }
}

}  // namespace treadle
