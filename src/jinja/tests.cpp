// What may follow `is`.
#include <array>

#include "jinja/builtin.h"
#include "jinja/methods.h"
#include "jinja/operators.h"
#include "jinja/printing.h"

namespace treadle::jinja {
namespace {

template <Kind... kKinds>
Value has_kind(const Value& self, const Arguments& /*arguments*/) {
  return (self.is(kKinds) || ...);
}

template <Operator kOperator>
Value relates(const Value& self, const Arguments& arguments) {
  return operate(kOperator, self, arguments.need(0, "other"));
}

template <bool kTruth>
Value is_boolean(const Value& self, const Arguments& /*arguments*/) {
  return self.is(Kind::kBool) && self.is_true() == kTruth;
}

template <int kRest>
Value has_parity(const Value& self, const Arguments& /*arguments*/) {
  return equal(operate(Operator::kModulo, self, 2), kRest);
}

Value is_divisible(const Value& self, const Arguments& arguments) {
  return equal(operate(Operator::kModulo, self, arguments.need(0, "num")), 0);
}

template <bool kUpper>
Value has_case(const Value& self, const Arguments& /*arguments*/) {
  return find_method(to_string(self), kUpper ? "isupper" : "islower")->object().call({});
}

template <Builtin (*kFind)(std::string_view)>
Value names_builtin(const Value& self, const Arguments& /*arguments*/) {
  return self.is_string() && kFind(self.bytes()) != nullptr;
}

Value is_defined(const Value& self, const Arguments& /*arguments*/) { return self.is_defined(); }

Value is_callable(const Value& self, const Arguments& /*arguments*/) {
  return !self.is_defined() || (self.is(Kind::kObject) && self.object().is_callable());
}

Value is_same(const Value& self, const Arguments& arguments) {
  const Value& other = arguments.need(0, "other");
  return self.is_defined() && self.kind() == other.kind() && self.shares_with(other) && equal(self, other);
}

using enum Kind;

constexpr auto kTests = std::to_array<NamedBuiltin>({
    {"defined", is_defined},
    {"undefined", has_kind<kUndefined>},
    {"none", has_kind<kNone>},
    {"boolean", has_kind<kBool>},
    {"integer", has_kind<kInteger>},
    {"float", has_kind<kReal>},
    {"number", has_kind<kBool, kInteger, kReal>},
    {"string", has_kind<kString, kMarkup>},
    {"escaped", has_kind<kMarkup>},
    {"mapping", has_kind<kDict>},
    {"sequence", has_kind<kUndefined, kString, kMarkup, kList, kTuple, kDict>},
    {"iterable", has_kind<kUndefined, kString, kMarkup, kList, kTuple, kDict, kView, kGenerator>},
    {"callable", is_callable},
    {"true", is_boolean<true>},
    {"false", is_boolean<false>},
    {"even", has_parity<0>},
    {"odd", has_parity<1>},
    {"divisibleby", is_divisible},
    {"lower", has_case<false>},
    {"upper", has_case<true>},
    {"filter", names_builtin<find_filter>},
    {"test", names_builtin<find_test>},
    {"sameas", is_same},
    {"in", relates<Operator::kIn>},
    {"==", relates<Operator::kEqual>},
    {"eq", relates<Operator::kEqual>},
    {"equalto", relates<Operator::kEqual>},
    {"!=", relates<Operator::kNotEqual>},
    {"ne", relates<Operator::kNotEqual>},
    {"<", relates<Operator::kLess>},
    {"lt", relates<Operator::kLess>},
    {"lessthan", relates<Operator::kLess>},
    {"<=", relates<Operator::kLessOrEqual>},
    {"le", relates<Operator::kLessOrEqual>},
    {">", relates<Operator::kGreater>},
    {"gt", relates<Operator::kGreater>},
    {"greaterthan", relates<Operator::kGreater>},
    {">=", relates<Operator::kGreaterOrEqual>},
    {"ge", relates<Operator::kGreaterOrEqual>},
});

}  // namespace

Builtin find_test(std::string_view name) { return find_builtin(kTests, name); }

}  // namespace treadle::jinja
