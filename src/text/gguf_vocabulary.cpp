#include "text/gguf_vocabulary.h"

#include <algorithm>

#include "text/gguf_splits.h"
#include "text/json_fields.h"
#include "text/merge_order.h"
#include "text/piece_type.h"
#include "text/rule_tokenizer.h"
#include "text/spelling.h"
#include "text/text_index.h"
#include "text/world_vocabulary.h"

namespace treadle {
namespace {

// llama.cpp refuses an empty list of merges. This one joins two bytes 0xFF, which UTF-8 never has.
constexpr std::string_view kIdleMerge = "\u00FF \u00FF";

// What llama.cpp does for a template that is only this name.
constexpr std::string_view kWorldTemplateName = "rwkv-world";
constexpr std::string_view kWorldTemplate =
    R"({% for message in messages %}{{ message['role'] | capitalize }}: {{ message['content'] | trim }}{{ '\n\n' }})"
    R"({% endfor %}{% if add_generation_prompt %}Assistant:{% endif %})";

const Json& required_key(const Json& metadata, const char* key) {
  const Json* value = find_field(metadata, key);
  require(value != nullptr, "it has no tokenizer.{}", key);
  return *value;
}

const Json::array_t& value_per_token(const Json& metadata, const char* key) {
  const Json::array_t& values = list_of(required_key(metadata, key));
  const size_t tokens = metadata.at("ggml.tokens").size();
  require(values.size() == tokens, "tokenizer.{} has {} entries for {} tokens", key, values.size(), tokens);
  return values;
}

// Returns the ids by spelling, which point into `metadata`.
TextIndex read_gguf_pieces(TokenizerRules& rules, const Json& metadata) {
  const Json::array_t& tokens = list_of(required_key(metadata, "ggml.tokens"));
  const Json::array_t& types = value_per_token(metadata, "ggml.token_type");
  TextIndex ids(tokens.size());
  rules.pieces.reserve(tokens.size());
  for (Token id = 0; id < std::ssize(tokens); ++id) {
    const std::string& spelling = text_of(tokens[id]);
    add_typed_piece(rules, spelling, types[id].get<int64_t>());
    require(rules.pieces.back().bytes.empty() || ids.add(spelling, id), "two tokens are both \"{}\"", spelling);
  }
  while (!rules.pieces.empty() && rules.pieces.back().bytes.empty()) rules.pieces.pop_back();  // the padding
  require(!rules.pieces.empty(), "the vocabulary is empty");
  return ids;
}

void read_gguf_mark(std::optional<Token>& mark, const char* key, const TokenizerRules& rules, const Json& metadata) {
  const Json* stated = find_field(metadata, key);
  if (stated == nullptr) return;
  const auto id = stated->get<int64_t>();
  require(id >= 0 && id < std::ssize(rules.pieces) && !rules.pieces[id].bytes.empty(),
          "tokenizer.{} is {}, which is not in the vocabulary", key, id);
  mark = static_cast<Token>(id);
}

TokenizerRules read_gpt2_model(const Json& metadata) {
  TokenizerRules rules;
  set_named_splits(rules, text_of(required_key(metadata, "ggml.pre")));
  const TextIndex ids = read_gguf_pieces(rules, metadata);
  const Json::array_t& merges = list_of(required_key(metadata, "ggml.merges"));
  rules.merges.reserve(merges.size());
  for (const Json& merge : merges) {
    if (text_of(merge) != kIdleMerge) add_spelled_merge(rules, ids, split_merge(text_of(merge)));
  }
  return rules;
}

TokenizerRules read_llama_model(const Json& metadata) {
  TokenizerRules rules{.alphabet = Alphabet::kCharacters,
                       .adds_bos = true,
                       .signs_spaces = true,
                       .prepends_space = flag(metadata, "ggml.add_space_prefix", true)};
  read_gguf_pieces(rules, metadata);
  require_every_byte(rules, "the model llama");
  rules.bos = 1;
  rules.eos = 2;
  const Json::array_t& scores = value_per_token(metadata, "ggml.scores");
  for (size_t id = 0; id < rules.pieces.size(); ++id) rules.scores.push_back(scores[id].get<float>());
  return rules;
}

TokenizerRules read_gguf_rules(const Json& metadata) {
  const std::string& model = text_of(required_key(metadata, "ggml.model"));
  TokenizerRules rules;
  if (model == "rwkv") {
    rules.takes_longest_pieces = true;
    read_gguf_pieces(rules, metadata);
    finish_world_rules(rules);  // Some files name the wrong BOS and EOS, so those are not read.
  } else {
    require(model == "gpt2" || model == "llama", "the tokenizer model \"{}\" is not supported", model);
    rules = model == "gpt2" ? read_gpt2_model(metadata) : read_llama_model(metadata);
    read_gguf_mark(rules.bos, "ggml.bos_token_id", rules, metadata);
    read_gguf_mark(rules.eos, "ggml.eos_token_id", rules, metadata);
  }
  rules.adds_bos = rules.bos && flag(metadata, "ggml.add_bos_token", rules.adds_bos);
  for (const char* key : {"ggml.add_eos_token", "ggml.remove_extra_whitespaces"}) {
    require(!flag(metadata, key), "tokenizer.{} is not supported", key);
  }
  if (const Json* chat = find_field(metadata, "chat_template")) {
    rules.chat_template = text_of(*chat) == kWorldTemplateName ? std::string(kWorldTemplate) : text_of(*chat);
  }
  if (const Json* chat = find_field(metadata, "chat_template.tool_use")) rules.tool_template = text_of(*chat);
  return rules;
}

void check_llama_cpp_would_agree(const TokenizerRules& rules) {
  require(rules.bos || rules.eos, "llama.cpp needs a BOS or an EOS");
  for (const AddedToken& token : rules.added_tokens) {
    require(!token.strips_left && !token.strips_right, "llama.cpp would not strip the spaces beside \"{}\"",
            token.content);
    require(token.special || !token.normalized || !rules.prepends_space, "llama.cpp would put a space after \"{}\"",
            token.content);
  }
  if (rules.alphabet == Alphabet::kBytes) {
    require(rules.space_prefix == SpacePrefix::kNone, "llama.cpp has no add_prefix_space for a byte-level BPE");
  } else {
    require(rules.normal_form == NormalForm::kNone && rules.splits.empty() && !rules.prefers_whole_words,
            "llama.cpp has no Unicode normalizer, no splitting into words and no ignore_merges with byte_fallback");
  }
}

void write_gguf_pieces(Json& metadata, const TokenizerRules& rules, int64_t vocab_size) {
  Json::array_t tokens(vocab_size);
  Json::array_t types(vocab_size);
  const auto put = [&](Token id, std::string spelling, PieceType type) {
    tokens[id] = std::move(spelling);
    types[id] = static_cast<int32_t>(type);
  };
  for (Token id = 0; id < vocab_size; ++id) {
    if (id >= std::ssize(rules.pieces) || rules.pieces[id].bytes.empty()) {
      put(id, fmt::format("[PAD{}]", id), PieceType::kUnused);
      continue;
    }
    const Piece& piece = rules.pieces[id];
    put(id, rules.takes_longest_pieces ? escape_python(piece.bytes) : spell(piece, rules.alphabet),
        piece.kind == PieceKind::kFallbackByte ? PieceType::kByte : PieceType::kNormal);
  }
  for (const AddedToken& token : rules.added_tokens) {
    // llama.cpp seeks and prints user-defined tokens as they are, so their spaces must be plain.
    if (token.special) {
      put(token.id, token.content, token.content == "<unk>" ? PieceType::kUnknown : PieceType::kControl);
    } else if (rules.alphabet == Alphabet::kBytes || rules.pieces[token.id].bytes == token.content) {
      put(token.id, token.content, PieceType::kUserDefined);
    }
  }
  metadata["ggml.token_type"] = std::move(types);
  metadata["ggml.tokens"] = std::move(tokens);
}

Json write_gguf_rules(const TokenizerRules& rules, int64_t vocab_size) {
  require(std::ssize(rules.pieces) <= vocab_size, "it has {} tokens, but the model only {}", rules.pieces.size(),
          vocab_size);
  check_llama_cpp_would_agree(rules);
  // Without these llama.cpp would take ordinary tokens for them.
  Json metadata{{"ggml.bos_token_id", static_cast<uint32_t>(rules.bos ? *rules.bos : *rules.eos)},
                {"ggml.eos_token_id", static_cast<uint32_t>(rules.eos ? *rules.eos : *rules.bos)},
                {"ggml.add_bos_token", rules.adds_bos}};
  if (rules.chat_template) metadata["chat_template"] = *rules.chat_template;
  if (rules.tool_template) metadata["chat_template.tool_use"] = *rules.tool_template;
  if (rules.takes_longest_pieces) {
    metadata["ggml.model"] = "rwkv";
    // A turn of a chat ends with a blank line.
    const auto blank_line = std::ranges::find(rules.pieces, "\n\n", &Piece::bytes);
    if (rules.chat_template && blank_line != rules.pieces.end()) {
      metadata["ggml.eot_token_id"] = static_cast<uint32_t>(blank_line - rules.pieces.begin());
    }
  } else if (rules.alphabet == Alphabet::kCharacters) {
    metadata["ggml.model"] = "llama";
    metadata["ggml.add_space_prefix"] = rules.adds_leading_space();
    std::vector<float> scores = scores_of(rules);
    scores.resize(vocab_size);
    metadata["ggml.scores"] = scores;
  } else {
    metadata["ggml.model"] = "gpt2";
    metadata["ggml.pre"] = name_of_splits(rules);
    std::vector<std::string> merges;
    for (const Merge& merge : merges_of(rules)) merges.push_back(spell_merge(rules, merge));
    if (merges.empty()) merges.emplace_back(kIdleMerge);
    metadata["ggml.merges"] = merges;
  }
  write_gguf_pieces(metadata, rules, vocab_size);
  return metadata;
}

}  // namespace

std::shared_ptr<const Tokenizer> tokenizer_from_gguf(const Json& metadata) {
  return make_tokenizer(reading_json([&] { return read_gguf_rules(metadata); }));
}

Json gguf_metadata(const Tokenizer& tokenizer, int64_t vocab_size) {
  try {
    return write_gguf_rules(tokenizer.rules(), vocab_size);
  } catch (const Error& error) {
    fail("cannot put the tokenizer in a GGUF file: {}", error.what());
  }
}

}  // namespace treadle
