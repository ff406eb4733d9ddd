// Collecting and comparing what sessions return.
#pragma once

#include <gmock/gmock.h>

#include "generate/session.h"

namespace treadle::test {

using Floats = std::vector<float>;

inline auto IsClose(const Floats& expected) { return testing::Pointwise(testing::FloatNear(1e-4F), expected); }

inline void append(Floats& all, Matrix<const float> logits) {
  all.insert(all.end(), logits.data, logits.data + logits.size());
}

// The logits of every one of the tokens.
inline Floats feed(Session& session, std::span<const Token> tokens, int32_t slot = 0) {
  Floats logits;
  append(logits, session.run({tokens, slot, std::ssize(tokens)}));
  return logits;
}

}  // namespace treadle::test
