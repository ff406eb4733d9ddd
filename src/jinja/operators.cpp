#include "jinja/operators.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "jinja/formatting.h"
#include "jinja/printing.h"
#include "jinja/strings.h"

namespace treadle::jinja {
namespace {

[[noreturn]] void fail_operands(std::string_view verb, const Value& left, const Value& right) {
  left.require_defined();
  right.require_defined();
  fail("cannot {} {} and {}", verb, left.type_name(), right.type_name());
}

void require_no_overflow(bool overflows) { require(!overflows, "an integer does not fit in 64 bits"); }

int64_t integer_power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) require_no_overflow(__builtin_mul_overflow(result, base, &result));
    if (exponent > 1) require_no_overflow(__builtin_mul_overflow(base, base, &base));
  }
  return result;
}

int64_t integer_arithmetic(Operator op, int64_t left, int64_t right) {
  int64_t result = 0;
  if (op == Operator::kPower) return integer_power(left, right);
  if (op == Operator::kAdd) {
    require_no_overflow(__builtin_add_overflow(left, right, &result));
  } else if (op == Operator::kSubtract) {
    require_no_overflow(__builtin_sub_overflow(left, right, &result));
  } else if (op == Operator::kMultiply || (op == Operator::kFloorDivide && right == -1)) {
    require_no_overflow(__builtin_mul_overflow(left, right, &result));
  } else if (right != -1) {
    const bool rounds_down = left % right != 0 && (left < 0) != (right < 0);
    result = op == Operator::kModulo ? left % right + (rounds_down ? right : 0) : left / right - (rounds_down ? 1 : 0);
  }
  return result;
}

double real_arithmetic(Operator op, double left, double right) {
  if (op == Operator::kAdd) return left + right;
  if (op == Operator::kSubtract) return left - right;
  if (op == Operator::kMultiply) return left * right;
  if (op == Operator::kDivide) return left / right;
  if (op == Operator::kPower) return std::pow(left, right);
  double rest = std::fmod(left, right);
  if (rest != 0 && (rest < 0) != (right < 0)) rest += right;
  return op == Operator::kModulo ? std::copysign(rest, right) : std::round((left - rest) / right);
}

Value repeated(const Value& value, int64_t times) {
  if (value.is_string()) return repeat(value.text(), times);
  Items items;
  for (int64_t time = 0; time < times && !value.items().empty(); ++time) {
    items.append_range(value.items());
    require_item_count(items.size());
  }
  return {std::move(items), value.kind()};
}

Value concatenated(const MarkedText& left, const MarkedText& right, Kind kind) {
  MarkedText sum = left;
  sum.append(right);
  return {std::move(sum), kind};
}

Value arithmetic(Operator op, const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) {
    const bool divides = op == Operator::kDivide || op == Operator::kFloorDivide || op == Operator::kModulo;
    require(!divides || right.is_true(), "division by zero");
    const bool is_whole = op != Operator::kDivide && (op != Operator::kPower || right.real() >= 0);
    if (is_whole && left.is_integral() && right.is_integral()) {
      return integer_arithmetic(op, left.integer(), right.integer());
    }
    return real_arithmetic(op, left.real(), right.real());
  }
  if (op == Operator::kAdd && left.is_string() && right.is_string()) {
    if (left.kind() == right.kind()) return concatenated(left.text(), right.text(), left.kind());
    return left.is(Kind::kMarkup) ? concatenated(left.text(), escape(right.text()), Kind::kMarkup)
                                  : concatenated(escape(left.text()), right.text(), Kind::kMarkup);
  }
  if (op == Operator::kAdd && left.is_array() && left.kind() == right.kind()) {
    Items items = left.items();
    items.append_range(right.items());
    return {std::move(items), left.kind()};
  }
  if (op == Operator::kMultiply) {
    if ((left.is_string() || left.is_array()) && right.is_integral()) return repeated(left, right.integer());
    if ((right.is_string() || right.is_array()) && left.is_integral()) return repeated(right, left.integer());
  }
  if (op == Operator::kModulo && left.is_string()) return format_percents(left.text(), right);
  // By Operator.
  static constexpr std::array kVerbs = {"add",    "subtract", "multiply",         "divide",
                                        "divide", "divide",   "take the power of"};
  fail_operands(kVerbs.at(static_cast<size_t>(op)), left, right);
}

bool is_in(const Value& part, const Value& whole) {
  if (whole.is_string()) return find_first(whole.bytes(), part.bytes()) != std::string::npos;
  if (whole.is(Kind::kDict)) return whole.find(part) != nullptr;
  const auto matches = [&](const Value& item) { return equal(item, part); };
  return whole.is_array() ? std::ranges::any_of(whole.items(), matches) : std::ranges::any_of(whole.iterate(), matches);
}

}  // namespace

Value operate(Operator op, const Value& left, const Value& right) {
  switch (op) {
    case Operator::kConcatenate:
      return concatenated(to_string(left).text(), to_string(right).text(), Kind::kString);
    case Operator::kEqual:
      return equal(left, right);
    case Operator::kNotEqual:
      return !equal(left, right);
    case Operator::kLess:
      return less(left, right);
    case Operator::kLessOrEqual:
      return less(left, right) || equal(left, right);
    case Operator::kGreater:
      return less(right, left);
    case Operator::kGreaterOrEqual:
      return less(right, left) || equal(left, right);
    case Operator::kIn:
      return is_in(left, right);
    case Operator::kNotIn:
      return !is_in(left, right);
    default:
      return arithmetic(op, left, right);
  }
}

bool equal(const Value& left, const Value& right) {
  if (left.is_string() && right.is_string()) return left.bytes() == right.bytes();
  if (left.is_integral() && right.is_integral()) return left.integer() == right.integer();
  if (left.is_number() && right.is_number()) return left.real() == right.real();
  if (left.kind() != right.kind()) return false;
  if (!left.is_defined() || left.shares_with(right)) return true;
  if (left.is_array() || left.is(Kind::kView)) return std::ranges::equal(left.items(), right.items(), equal);
  return left.is(Kind::kDict) && left.entries().size() == right.entries().size() &&
         std::ranges::all_of(left.entries(), [&](const auto& entry) {
           const Value* other = right.find(entry.first);
           return other != nullptr && equal(entry.second, *other);
         });
}

bool less(const Value& left, const Value& right) {
  if (left.is_string() && right.is_string()) return left.bytes() < right.bytes();
  if (left.is_integral() && right.is_integral()) return left.integer() < right.integer();
  if (left.is_number() && right.is_number()) return left.real() < right.real();
  if (!left.is_array() || left.kind() != right.kind()) fail_operands("order", left, right);
  const auto [first, second] = std::ranges::mismatch(left.items(), right.items(), equal);
  return second != right.items().end() && (first == left.items().end() || less(*first, *second));
}

int64_t length(const Value& value) {
  if (!value.is_defined()) return 0;
  if (value.is_string()) return count_characters(value.bytes());
  if (value.is(Kind::kDict)) return std::ssize(value.entries());
  require(value.is_array() || value.is(Kind::kView), "{} has no length", value.type_name());
  return std::ssize(value.items());
}

int64_t truncate(const Value& number) {
  if (number.is_integral()) return number.integer();
  require_no_overflow(!(std::abs(number.real()) < 0x1p63));
  return static_cast<int64_t>(number.real());
}

}  // namespace treadle::jinja
