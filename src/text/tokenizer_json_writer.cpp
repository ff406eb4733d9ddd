#include <nlohmann/json.hpp>

#include "core/json.h"
#include "core/output_file.h"
#include "text/spelling.h"
#include "text/tokenizer_json.h"

namespace treadle {
namespace {

constexpr std::string_view kByteLevelOutline = R"({
  "version": "1.0",
  "added_tokens": [],
  "normalizer": null,
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true},
  "post_processor": null,
  "decoder": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true},
  "model": {"type": "BPE", "vocab": {}, "merges": []}
})";

constexpr std::string_view kLlama2Outline = R"({
  "version": "1.0",
  "added_tokens": [],
  "normalizer": {"type": "Sequence", "normalizers": [
    {"type": "Prepend", "prepend": "\u2581"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "\u2581"}]},
  "pre_tokenizer": null,
  "post_processor": {
    "type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
    "pair": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}},
             {"SpecialToken": {"id": "<s>", "type_id": 1}}, {"Sequence": {"id": "B", "type_id": 1}}],
    "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}}},
  "decoder": {"type": "Sequence", "decoders": [
    {"type": "Replace", "pattern": {"String": "\u2581"}, "content": " "},
    {"type": "ByteFallback"},
    {"type": "Fuse"},
    {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
  "model": {"type": "BPE", "unk_token": "<unk>", "fuse_unk": true, "byte_fallback": true, "vocab": {}, "merges": []}
})";

std::string spell_token(const BpeRules& rules, Token id) { return spell(rules.pieces[id], rules.alphabet); }

}  // namespace

HuggingFaceFiles to_hugging_face(const BpeRules& rules) {
  const bool byte_level = rules.alphabet == Alphabet::kBytes;
  Json file = parse_json(byte_level ? kByteLevelOutline : kLlama2Outline, kTokenizerFile);
  if (byte_level) file["pre_tokenizer"]["use_regex"] = !rules.splits.empty();
  for (const AddedToken& token : rules.added_tokens) {
    file["added_tokens"].push_back({{"id", token.id},
                                    {"content", token.content},
                                    {"single_word", false},
                                    {"lstrip", token.strips_left},
                                    {"rstrip", token.strips_right},
                                    {"normalized", token.normalized},
                                    {"special", token.special}});
  }
  // Appended directly, because operator[] would search all the earlier keys.
  auto& vocabulary = file["model"]["vocab"].get_ref<Json::object_t&>();
  for (Token id = 0; id < std::ssize(rules.pieces); ++id) vocabulary.emplace_back(spell_token(rules, id), id);
  Json& merges = file["model"]["merges"];
  for (const Merge& merge : rules.merges) {
    merges.push_back(spell_token(rules, merge.left) + ' ' + spell_token(rules, merge.right));
  }
  return {json_text(file, 2) + '\n', R"({"clean_up_tokenization_spaces": false})"};
}

void write_hugging_face(const Path& folder, const HuggingFaceFiles& files, const BpeRules& rules) {
  Json config = parse_json(files.config, kTokenizerConfigFile);
  // Only this class follows tokenizer.json as we do. The others put their own rules around its vocabulary.
  config["tokenizer_class"] = "PreTrainedTokenizerFast";
  for (const auto& [key, id] : {std::pair{"bos_token", rules.bos}, std::pair{"eos_token", rules.eos}}) {
    if (id && !config.contains(key)) config[key] = spell_token(rules, *id);
  }
  make_folder(folder);
  write_file(folder / kTokenizerFile, files.tokenizer);
  write_json(folder / kTokenizerConfigFile, config);
  if (files.chat_template) write_file(folder / kChatTemplateFile, *files.chat_template);
}

}  // namespace treadle
