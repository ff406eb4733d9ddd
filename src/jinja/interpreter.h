// One rendering of a parsed template.
#pragma once

#include "jinja/objects.h"
#include "jinja/syntax.h"

namespace treadle::jinja {

class Interpreter {
 public:
  Interpreter() = default;
  ~Interpreter();
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  MarkedText render(const Block& body, const Entries& variables, std::time_t now);
  // Where the work stands, or stood at an error.
  int line() const { return line_; }

 private:
  // Only the stack owns one, so it never outlives its parent.
  struct Scope : std::enable_shared_from_this<Scope> {
    explicit Scope(const Scope* parent) : parent(parent) {}

    const Scope* parent;
    Entries variables;
  };

  enum class Flow : uint8_t { kNext, kBreak, kContinue };

  // In evaluation.cpp.
  Value evaluate(const Expression& expression, const Scope& scope);
  Value compute(const Expression& expression, const Scope& scope);
  Value collect(const Expression& expression, const Scope& scope);
  Value apply_builtin(const Expression& expression, const Scope& scope);
  Value apply_operator(const Expression& expression, const Value& left, const Value& right);
  Value compare_in_chain(const Expression& expression, const Scope& scope);
  Value call(const Expression& expression, const Scope& scope, const Value& caller = {});
  Arguments arguments_of(const Expression& expression, const Scope& scope);
  Value charged(Value made);

  Flow run(const Block& block, Scope& scope, MarkedText& out);
  Flow run(const Statement& statement, Scope& scope, MarkedText& out);
  Flow run_capturing(const Statement& statement, Scope& scope, MarkedText& out);
  Flow run_loop(const Statement& statement, const Value& items, int64_t level, Scope& scope, MarkedText& out);
  void print(const Value& value, MarkedText& out);
  void assign(const Expression& target, const Value& value, Scope& scope);
  Value make_macro(const Statement& statement, Scope& scope);
  Value run_macro(const Statement& statement, const Arguments& arguments, const Scope& home);
  Scope& scope_or_top(const std::shared_ptr<Scope>& scope) { return scope ? *scope : *top_; }

  std::shared_ptr<Scope> top_;
  std::vector<std::shared_ptr<Namespace>> namespaces_;
  Value captured_;
  Budget budget_;
  int depth_ = 0;
  int line_ = 1;
};

// Of statements and expressions together.
inline constexpr int kDeepestRecursion = 1000;

}  // namespace treadle::jinja
