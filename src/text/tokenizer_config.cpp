#include "text/tokenizer_config.h"

#include <algorithm>

#include "text/numbered_lines.h"
#include "text/spelling.h"

namespace treadle {
namespace {

void set_mark(std::optional<Token>& mark, const char* key, const TokenizerRules& rules, const SortedJson& config) {
  if (!config.contains(key)) return;
  mark.reset();
  const SortedJson* entry = find_field(config, key);
  if (entry == nullptr) return;
  const std::string& name = text_of(entry->is_object() ? entry->at("content") : *entry);
  const auto added = std::ranges::find(rules.added_tokens, name, &AddedToken::content);
  if (added != rules.added_tokens.end()) {
    mark = added->id;
    return;
  }
  const auto piece = std::ranges::find(rules.pieces, read_spelling(name, rules.alphabet));
  require(!name.empty() && piece != rules.pieces.end(),
          "{} in the configuration needs \"{}\", which is not in the vocabulary", key, name);
  mark = static_cast<Token>(piece - rules.pieces.begin());
}

}  // namespace

AddedToken read_added_token(const SortedJson& entry, Token id) {
  const std::string& content = text_of(entry.at("content"));
  require(!flag(entry, "single_word"), "single_word is not supported, in the added token \"{}\"", content);
  const bool special = flag(entry, "special");
  return {id, content, special, flag(entry, "normalized", !special), flag(entry, "lstrip"), flag(entry, "rstrip")};
}

void add_configured_tokens(TokenizerRules& rules, const SortedJson& config) {
  const SortedJson* entries = find_field(config, "added_tokens_decoder");
  if (entries == nullptr) return;
  std::vector<bool> added(2 * rules.pieces.size() + entries->size());
  for (const AddedToken& token : rules.added_tokens) added[token.id] = true;
  for (const auto& [key, entry] : entries->get_ref<const SortedJson::object_t&>()) {
    const size_t id = read_count(key);
    require(id < added.size(), "the added token {} in the configuration is far past the vocabulary", id);
    if (!added[id]) define_added_token(rules, read_added_token(entry, static_cast<Token>(id)));
  }
}

void set_configured_marks(TokenizerRules& rules, const SortedJson& config) {
  if (!rules.adds_bos) set_mark(rules.bos, "bos_token", rules, config);
  set_mark(rules.eos, "eos_token", rules, config);
  rules.adds_bos = rules.bos && flag(config, "add_bos_token", rules.adds_bos);
  require(!flag(config, "add_eos_token"), "add_eos_token is not supported; set it to false in the configuration");
}

std::optional<std::string> configured_chat_template(const SortedJson& config, std::string_view name) {
  const SortedJson* templates = find_field(config, "chat_template");
  if (templates == nullptr) return std::nullopt;
  if (templates->is_string()) return name == "default" ? std::optional(text_of(*templates)) : std::nullopt;
  for (const SortedJson& named : list_of(*templates)) {
    if (text_of(named.at("name")) == name) return text_of(named.at("template"));
  }
  return std::nullopt;
}

}  // namespace treadle
