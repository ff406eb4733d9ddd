// The interpreter's part for statements.
#include "jinja/interpreter.h"

#include "jinja/printing.h"

namespace treadle::jinja {

Interpreter::~Interpreter() {
  for (const std::shared_ptr<Namespace>& space : namespaces_) space->entries.clear();
}

MarkedText Interpreter::render(const Block& body, const Entries& variables, std::time_t now) {
  Scope globals(nullptr);
  globals.variables = global_functions(now);
  globals.variables.emplace_back("namespace", Value(std::make_shared<Function>([this](const Arguments& arguments) {
                                   require_item_count(namespaces_.size());
                                   namespaces_.push_back(std::make_shared<Namespace>());
                                   namespaces_.back()->entries = entries_from(arguments);
                                   budget_.allocate(namespaces_.back()->entries.size() * 2 * sizeof(Value));
                                   return Value(namespaces_.back());
                                 })));
  top_ = std::make_shared<Scope>(&globals);
  top_->variables = variables;
  MarkedText out;
  run(body, *top_, out);
  return out;
}

Interpreter::Flow Interpreter::run(const Block& block, Scope& scope, MarkedText& out) {
  budget_.step();
  const Nesting nesting(depth_, kDeepestRecursion);
  for (const Statement& statement : block) {
    if (const Flow flow = run(statement, scope, out); flow != Flow::kNext) return flow;
  }
  return Flow::kNext;
}

Interpreter::Flow Interpreter::run(const Statement& statement, Scope& scope, MarkedText& out) {
  using enum Statement::Type;
  const std::vector<Expression>& expressions = statement.expressions;
  line_ = statement.line;
  budget_.step();
  switch (statement.type) {
    case kPrint:
      print(evaluate(expressions[0], scope), out);
      break;
    case kIf:
      for (size_t index = 0; index < statement.blocks.size(); ++index) {
        if (index == expressions.size() || evaluate(expressions[index], scope).is_true()) {
          return run(statement.blocks[index], scope, out);
        }
      }
      break;
    case kFor:
    case kRecursiveFor:
      return run_loop(statement, evaluate(expressions[1], scope), 0, scope, out);
    case kSet:
    case kCapture:
      if (!statement.blocks.empty()) return run_capturing(statement, scope, out);
      assign(expressions[0], evaluate(expressions[1], scope), scope);
      break;
    case kWith: {
      const auto inner = std::make_shared<Scope>(&scope);
      for (size_t index = 0; index < expressions.size(); index += 2) {
        assign(expressions[index], evaluate(expressions[index + 1], scope), *inner);
      }
      return run(statement.blocks[0], *inner, out);
    }
    case kMacro:
      assign(expressions[0], make_macro(statement, scope), scope);
      break;
    case kCall:
      print(call(expressions[0], scope, make_macro(statement, scope)), out);
      break;
    case kBreak:
      return Flow::kBreak;
    case kContinue:
      return Flow::kContinue;
  }
  return Flow::kNext;
}

Interpreter::Flow Interpreter::run_capturing(const Statement& statement, Scope& scope, MarkedText& out) {
  MarkedText text;
  const Flow flow = run(statement.blocks[0], *std::make_shared<Scope>(&scope), text);
  if (flow != Flow::kNext) return flow;
  captured_ = std::move(text);
  const Value value = evaluate(statement.expressions.back(), scope);
  if (statement.type == Statement::Type::kSet) {
    assign(statement.expressions[0], value, scope);
  } else {
    print(value, out);
  }
  return Flow::kNext;
}

Interpreter::Flow Interpreter::run_loop(const Statement& statement, const Value& items, int64_t level, Scope& scope,
                                        MarkedText& out) {
  const Expression& target = statement.expressions[0];
  const auto inner = std::make_shared<Scope>(&scope);
  Items kept = items.iterate();
  budget_.allocate(kept.size() * sizeof(Value));
  if (statement.expressions.size() > 2) {
    std::erase_if(kept, [&](const Value& item) {
      assign(target, item, *inner);
      return !evaluate(statement.expressions[2], *inner).is_true();
    });
  }
  Callable recurse;
  if (statement.type == Statement::Type::kRecursiveFor) {
    recurse = [this, &statement, level, home = scope.weak_from_this()](const Arguments& arguments) {
      MarkedText text;
      run_loop(statement, arguments.need(0, "iterable"), level + 1, scope_or_top(home.lock()), text);
      return Value(std::move(text));
    };
  }
  const auto loop = std::make_shared<Loop>(std::move(kept), level, std::move(recurse));
  const std::pair<Value, Value> loop_variable("loop", Value(loop));
  bool finished_any = false;  // Jinja runs the else unless some pass reaches the end of the body.
  for (int64_t index = 0; const Value& item : loop->items.items()) {
    loop->index = index++;
    inner->variables.assign(1, loop_variable);
    assign(target, item, *inner);
    const Flow flow = run(statement.blocks[0], *inner, out);
    if (flow == Flow::kBreak) break;
    finished_any |= flow == Flow::kNext;
  }
  if (finished_any || statement.blocks.size() == 1) return Flow::kNext;
  inner->variables.clear();
  return run(statement.blocks[1], *inner, out);
}

void Interpreter::print(const Value& value, MarkedText& out) {
  const Value string = to_string(value);
  budget_.allocate(string.own_size());
  require_text_size(out.append(string.text()).size());
}

void Interpreter::assign(const Expression& target, const Value& value, Scope& scope) {
  if (target.type == Expression::Type::kName) return set_entry(scope.variables, target.value, value);
  if (target.type == Expression::Type::kAttribute) {
    const Value owner = evaluate(target.operands[0], scope);
    auto* space = owner.is(Kind::kObject) ? dynamic_cast<Namespace*>(&owner.object()) : nullptr;
    require(space != nullptr, "only a namespace's attributes can be set, and {} is {}",
            target.operands[0].value.bytes(), owner.type_name());
    return set_entry(space->entries, target.value, value);
  }
  const Items items = value.iterate();
  require(items.size() == target.operands.size(), "cannot unpack {} values into {} names", items.size(),
          target.operands.size());
  for (size_t index = 0; index < items.size(); ++index) assign(target.operands[index], items[index], scope);
}

Value Interpreter::make_macro(const Statement& statement, Scope& scope) {
  return {std::make_shared<Function>([this, &statement, home = scope.weak_from_this()](const Arguments& arguments) {
    return run_macro(statement, arguments, scope_or_top(home.lock()));
  })};
}

Value Interpreter::run_macro(const Statement& statement, const Arguments& arguments, const Scope& home) {
  const auto parameters = std::span(statement.expressions).subspan(1);
  const auto scope = std::make_shared<Scope>(&home);
  Entries more;
  for (const auto& [name, value] : arguments.named) {
    const auto parameter = std::ranges::find(parameters, name.bytes(), [](auto& other) { return other.value.bytes(); });
    if (parameter != parameters.end() && parameter - parameters.begin() >= std::ssize(arguments.positional)) continue;
    require(statement.takes_more || name.bytes() == "caller", "the macro cannot take the argument '{}'", name.bytes());
    (name.bytes() == "caller" ? scope->variables : more).emplace_back(name, value);
  }
  if (statement.takes_more) {
    scope->variables.emplace_back("varargs",
                                  Value(arguments.without_first(parameters.size()).positional, Kind::kTuple));
    scope->variables.emplace_back("kwargs", std::move(more));
  } else {
    require(arguments.positional.size() <= parameters.size(), "the macro takes at most {} arguments, and got {}",
            parameters.size(), arguments.positional.size());
  }
  for (size_t index = 0; const Expression& parameter : parameters) {
    const Value* given = arguments.find(index++, parameter.value.bytes());
    set_entry(scope->variables, parameter.value,
              given != nullptr             ? *given
              : parameter.operands.empty() ? Value::undefined(parameter.value)
                                           : evaluate(parameter.operands[0], *scope));
  }
  MarkedText text;
  run(statement.blocks[0], *scope, text);
  return text;
}

}  // namespace treadle::jinja
