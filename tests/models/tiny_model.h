// Small models with random weights.
#pragma once

#include <string>

#include "core/random.h"
#include "models/model.h"
#include "support/files.h"

namespace treadle::test {

// `changes` is a JSON object's members, which replace those of a Llama with 2 layers of width 24 and 257 tokens.
std::shared_ptr<const Architecture> tiny_architecture(const std::string& changes = {});

inline Model tiny_model(const std::string& changes = {}, uint64_t seed = 1) {
  const auto architecture = tiny_architecture(changes);
  return {.architecture = architecture, .weights = random_weights(*architecture, seed), .tokenizer = byte_tokenizer()};
}

inline std::vector<Token> random_tokens(int64_t count, uint64_t seed) {
  std::vector<Token> tokens(count);
  for (int64_t i = 0; i < count; ++i) tokens[i] = Random(seed).below(256, i);
  return tokens;
}

}  // namespace treadle::test
