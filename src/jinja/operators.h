// Python's operators. Integers have 64 bits, and overflow is an error.
#pragma once

#include "jinja/value.h"

namespace treadle::jinja {

enum class Operator : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFloorDivide,
  kModulo,
  kPower,
  kConcatenate,
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kIn,
  kNotIn,
};

Value operate(Operator op, const Value& left, const Value& right);

bool equal(const Value& left, const Value& right);
bool less(const Value& left, const Value& right);
// Python's len().
int64_t length(const Value& value);
// Python's int() of a number.
int64_t truncate(const Value& number);

}  // namespace treadle::jinja
