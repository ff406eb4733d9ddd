// SentencePiece's .model files, which are a ModelProto in the wire format of Protocol Buffers.
#pragma once

#include <string_view>

#include "text/json_fields.h"
#include "text/tokenizer_rules.h"

namespace treadle {

// `config` is tokenizer_config.json. Errors leave naming the file to the caller.
TokenizerRules parse_sentencepiece_model(std::string_view bytes, const SortedJson& config);

}  // namespace treadle
