#include "text/tokenizer_files.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/json.h"
#include "core/output_file.h"
#include "text/spelling.h"
#include "text/tokenizer_json.h"
#include "text/world_vocabulary.h"

namespace treadle {

void write_tokenizer_files(const Path& folder, const TokenizerRules& rules, const TokenizerFiles& source) {
  Json config = parse_json(source.config, kTokenizerConfigFile);
  make_folder(folder);
  if (rules.takes_longest_pieces) {
    write_file(folder / kWorldFile, to_world_vocabulary(rules));
    for (const AddedToken& token : rules.added_tokens) {
      config["added_tokens_decoder"][std::to_string(token.id)] = {{"content", token.content},
                                                                  {"special", token.special}};
    }
  } else if (rules.prepends_space && std::ranges::contains(rules.added_tokens, true, &AddedToken::bare)) {
    write_file(folder / kSentencePieceFile, source.tokenizer);  // tokenizer.json would seek them only after a space.
    config.emplace("tokenizer_class", "LlamaTokenizer");
  } else {
    const bool is_json = source.name == kTokenizerFile && !source.tokenizer.empty();
    write_file(folder / kTokenizerFile, is_json ? source.tokenizer : to_tokenizer_json(rules));
    // Only this class follows tokenizer.json as we do. The others put their own rules around its vocabulary.
    config["tokenizer_class"] = "PreTrainedTokenizerFast";
    config.erase("auto_map");
  }
  if (source.tokenizer.empty()) config["clean_up_tokenization_spaces"] = false;
  for (const auto& [key, id] : {std::pair{"bos_token", rules.bos}, std::pair{"eos_token", rules.eos}}) {
    if (id) config.emplace(key, spell(rules.pieces[*id], rules.alphabet));
  }
  if (rules.tool_template) {
    Json& templates = config["chat_template"] = Json::array();
    if (rules.chat_template) templates.push_back({{"name", "default"}, {"template", *rules.chat_template}});
    templates.push_back({{"name", "tool_use"}, {"template", *rules.tool_template}});
  } else if (source.chat_template || (rules.chat_template && config.value("chat_template", Json()).is_null())) {
    write_file(folder / kChatTemplateFile, *rules.chat_template);
  }
  write_json(folder / kTokenizerConfigFile, config);
}

}  // namespace treadle
