// The interpreter's part for expressions.
#include "jinja/access.h"
#include "jinja/interpreter.h"

namespace treadle::jinja {

Value Interpreter::evaluate(const Expression& expression, const Scope& scope) {
  line_ = expression.line;
  budget_.step();
  const Nesting nesting(depth_, kDeepestRecursion);
  return compute(expression, scope);
}

Value Interpreter::charged(Value made) {
  budget_.allocate(made.own_size());
  return made;
}

Value Interpreter::compute(const Expression& expression, const Scope& scope) {
  using enum Expression::Type;
  const auto operand = [&](size_t index) { return evaluate(expression.operands[index], scope); };
  switch (expression.type) {
    case kName:
      for (const Scope* at = &scope; at != nullptr; at = at->parent) {
        budget_.read(at->variables.size());
        for (const auto& [name, value] : at->variables) {
          if (name.bytes() == expression.value.bytes()) return value;
        }
      }
      return Value::undefined(expression.value);
    case kAttribute:
    case kItem: {
      const Value subject = operand(0);
      if (!subject.is_array()) budget_.read(subject.own_size());
      return expression.type == kItem ? get_item(subject, operand(1)) : get_attribute(subject, expression.value);
    }
    case kList:
    case kTuple:
    case kDict:
    case kSlice:
      return charged(collect(expression, scope));
    case kCall:
      return call(expression, scope);
    case kBuiltin:
      return apply_builtin(expression, scope);
    case kNot:
      return !operand(0).is_true();
    case kAnd:
    case kOr: {
      const Value left = operand(0);
      return left.is_true() == (expression.type == kOr) ? left : operand(1);
    }
    case kOperator: {
      const Value left = operand(0);
      return apply_operator(expression, left, operand(1));
    }
    case kChain:
      return compare_in_chain(expression, scope);
    case kChoice:
      return operand(operand(0).is_true() ? 1 : 2);
    case kCaptured:
      return captured_;
    default:
      return expression.value;
  }
}

Value Interpreter::collect(const Expression& expression, const Scope& scope) {
  Items items;
  for (const Expression& operand : expression.operands) items.push_back(evaluate(operand, scope));
  if (expression.type == Expression::Type::kSlice) {
    budget_.read(items[0].own_size());
    return get_slice(items[0], items[1], items[2], items[3]);
  }
  if (expression.type != Expression::Type::kDict) {
    return {std::move(items), expression.type == Expression::Type::kList ? Kind::kList : Kind::kTuple};
  }
  Entries entries;
  for (size_t index = 0; index < items.size(); index += 2) {
    budget_.read(index * sizeof(Value));
    set_entry(entries, items[index], items[index + 1]);
  }
  return entries;
}

Value Interpreter::apply_operator(const Expression& expression, const Value& left, const Value& right) {
  line_ = expression.line;
  budget_.read(left.total_size() + right.total_size());
  return charged(operate(expression.op, left, right));
}

Value Interpreter::compare_in_chain(const Expression& expression, const Scope& scope) {
  Value left = evaluate(expression.operands[0].operands[0], scope);
  for (const Expression& link : expression.operands) {
    const Value right = evaluate(link.operands[1], scope);
    if (!apply_operator(link, left, right).is_true()) return false;
    left = right;
  }
  return true;
}

Value Interpreter::apply_builtin(const Expression& expression, const Scope& scope) {
  require(expression.builtin != nullptr, "there is no filter or test '{}'", expression.value.bytes());
  const Value subject = evaluate(expression.operands[0], scope);
  const Arguments arguments = arguments_of(expression, scope);
  budget_.read(subject.total_size());
  const Value result = expression.builtin(subject, arguments);
  return result.shares_with(subject) ? result : charged(result);
}

Value Interpreter::call(const Expression& expression, const Scope& scope, const Value& caller) {
  const Value function = evaluate(expression.operands[0], scope);
  Arguments arguments = arguments_of(expression, scope);
  if (caller.is_defined()) arguments.named.emplace_back("caller", caller);
  return charged(function.object().call(arguments));
}

Arguments Interpreter::arguments_of(const Expression& expression, const Scope& scope) {
  Arguments arguments;
  for (const Expression& argument : std::span(expression.operands).subspan(1)) {
    const bool is_keyword = argument.type == Expression::Type::kKeyword;
    const bool is_spread = argument.type == Expression::Type::kSpread;
    const Value value = evaluate(is_keyword || is_spread ? argument.operands[0] : argument, scope);
    budget_.read(value.total_size());
    if (is_keyword) {
      arguments.named.emplace_back(argument.value, value);
    } else if (!is_spread) {
      arguments.positional.push_back(value);
    } else if (argument.value.bytes() == "*") {
      arguments.positional.append_range(value.iterate());
    } else {
      arguments.named.append_range(value.entries());
    }
    require_item_count(arguments.positional.size() + arguments.named.size());
  }
  line_ = expression.line;
  return arguments;
}

}  // namespace treadle::jinja
