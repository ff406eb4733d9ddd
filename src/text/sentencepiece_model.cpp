#include "text/sentencepiece_model.h"

#include <array>
#include <bit>
#include <cstring>

#include "text/piece_type.h"
#include "text/tokenizer_config.h"

namespace treadle {
namespace {

struct ProtoField {
  uint64_t number = 0;
  uint64_t value = 0;      // a whole number, or the bits of a float
  std::string_view bytes;  // a text or a message
};

std::string_view take_bytes(std::string_view& message, uint64_t size) {
  require(size <= message.size(), "it is cut short");
  const std::string_view bytes = message.substr(0, size);
  message.remove_prefix(size);
  return bytes;
}

uint64_t take_varint(std::string_view& message) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take_bytes(message, 1)[0]);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail("it is not a SentencePiece model");
}

ProtoField take_field(std::string_view& message) {
  const uint64_t key = take_varint(message);
  ProtoField field{key >> 3};
  const uint64_t wire_type = key & 7;
  if (wire_type == 0) {
    field.value = take_varint(message);
  } else if (wire_type == 2) {
    field.bytes = take_bytes(message, take_varint(message));
  } else {
    require(wire_type == 1 || wire_type == 5, "it is not a SentencePiece model");
    const std::string_view bits = take_bytes(message, wire_type == 1 ? 8 : 4);
    std::memcpy(&field.value, bits.data(), bits.size());
  }
  return field;
}

// The last field of that number, or else one with the value `otherwise`.
ProtoField field_of(std::string_view message, uint64_t number, uint64_t otherwise = 0) {
  ProtoField found{number, otherwise};
  while (!message.empty()) {
    if (const ProtoField field = take_field(message); field.number == number) found = field;
  }
  return found;
}

// The numbers of the fields, by message.
enum ModelField : uint8_t { kModelPiece = 1, kModelTrainer, kModelNormalizer, kModelDenormalizer = 5 };
enum PieceField : uint8_t { kPieceText = 1, kPieceScore, kPieceType };
enum TrainerField : uint8_t { kAlgorithm = 3, kSpaceAsSuffix = 24, kByteFallback = 35, kBosId = 41, kEosId };
enum NormalizerField : uint8_t { kRuleName = 1, kCharacterMap, kDummyPrefix, kRemovesSpaces, kEscapesSpaces };

void check_sentencepiece_options(std::string_view trainer, std::string_view normalizer) {
  require(!trainer.empty() && !normalizer.empty(), "it is cut short, or not a SentencePiece model");
  constexpr std::array<std::string_view, 5> kAlgorithms{"0", "unigram", "bpe", "word", "char"};
  const uint64_t algorithm = field_of(trainer, kAlgorithm, 1).value;
  require(algorithm < kAlgorithms.size(), "it has the unknown model_type {}", algorithm);
  require(kAlgorithms[algorithm] == "bpe", "the model_type {} is not supported, only bpe", kAlgorithms[algorithm]);
  require(field_of(trainer, kByteFallback).value != 0, "a model without byte_fallback is not supported");
  require(field_of(trainer, kSpaceAsSuffix).value == 0, "treat_whitespace_as_suffix is not supported");
  require(field_of(normalizer, kCharacterMap).bytes.empty(),
          "the normalization rule {} is not supported, only identity", field_of(normalizer, kRuleName).bytes);
  require(field_of(normalizer, kRemovesSpaces, 1).value == 0, "remove_extra_whitespaces is not supported");
  require(field_of(normalizer, kEscapesSpaces, 1).value != 0, "a model without escape_whitespaces is not supported");
}

void add_sentencepiece(TokenizerRules& rules, std::string_view piece) {
  const auto type = static_cast<int64_t>(field_of(piece, kPieceType, 1).value);
  require(type != static_cast<int>(PieceType::kUnused), "token {} has the type UNUSED, which is not supported",
          rules.pieces.size());
  add_typed_piece(rules, field_of(piece, kPieceText).bytes, type);
  rules.scores.resize(rules.pieces.size());
  rules.scores.back() = std::bit_cast<float>(static_cast<uint32_t>(field_of(piece, kPieceScore).value));
}

}  // namespace

TokenizerRules parse_sentencepiece_model(std::string_view bytes, const SortedJson& config) {
  require(bytes.starts_with('\n'), "it is not a SentencePiece model; a tiktoken file is read only as Kimi's {}",
          "tiktoken.model, since it does not hold its split pattern");
  const std::string_view trainer = field_of(bytes, kModelTrainer).bytes;
  const std::string_view normalizer = field_of(bytes, kModelNormalizer).bytes;
  check_sentencepiece_options(trainer, normalizer);

  TokenizerRules rules{.alphabet = Alphabet::kCharacters, .signs_spaces = true};
  while (!bytes.empty()) {
    const ProtoField field = take_field(bytes);
    if (field.number == kModelPiece) add_sentencepiece(rules, field.bytes);
    require(field.number != kModelDenormalizer || field_of(field.bytes, kCharacterMap).bytes.empty(),
            "a denormalization rule is not supported");
  }
  require_every_byte(rules, "byte_fallback");
  for (AddedToken& token : rules.added_tokens) token.normalized = token.bare = !token.special;

  // transformers' options.
  const bool has_prefix = flag(config, "add_prefix_space", field_of(normalizer, kDummyPrefix, 1).value != 0);
  rules.prepends_space = has_prefix && flag(config, "legacy", true);
  if (has_prefix && !rules.prepends_space) rules.space_prefix = SpacePrefix::kFirst;

  // An id of -1 says that there is none.
  if (const uint64_t id = field_of(trainer, kBosId, 1).value; id < rules.pieces.size()) rules.bos = id;
  if (const uint64_t id = field_of(trainer, kEosId, 2).value; id < rules.pieces.size()) rules.eos = id;
  rules.adds_bos = rules.bos.has_value();
  add_configured_tokens(rules, config);
  set_configured_marks(rules, config);
  return rules;
}

}  // namespace treadle
