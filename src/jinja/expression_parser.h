// Reading lexemes, and the expressions that they form.
#pragma once

#include "jinja/lexer.h"
#include "jinja/syntax.h"

namespace treadle::jinja {

class ExpressionParser {
 public:
  ExpressionParser(std::vector<Lexeme> lexemes, int& line) : lexemes_(std::move(lexemes)), line_(line) {}

  const Lexeme& peek(size_t ahead = 0) const { return lexemes_[std::min(next_ + ahead, lexemes_.size() - 1)]; }
  const Lexeme& next();
  // These three are for signs and names.
  bool sees(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  [[noreturn]] void fail_expecting(std::string_view wanted);

  Expression name();
  Expression expression();
  // Several expressions with commas between them make a tuple.
  Expression tuple(bool allows_choice = true);
  // What can be assigned to.
  Expression target();
  // Reads one filter, after the bar.
  Expression filter(Expression subject);
  // In parentheses: names, and keywords for those with defaults.
  void add_parameters(std::vector<Expression>& parameters);

  Expression node(Expression::Type type, Value value = {}) const;
  [[nodiscard]] Nesting nest() { return {depth_, kDeepestNesting}; }
  // How often `varargs` and `kwargs` have been read.
  int mentions_of_more() const { return mentions_of_more_; }

 private:
  Expression logic(bool is_or);
  Expression negation();
  Expression comparison();
  Expression arithmetic(int level);
  Expression unary(bool takes_filters);
  Expression primary();
  Expression number();
  Expression postfix(Expression subject);
  Expression subscript(Expression subject);
  Expression test(Expression subject);
  Expression with_arguments(Expression call);
  template <class Read>
  void read_until(std::string_view close, Read read_one);

  std::vector<Lexeme> lexemes_;
  size_t next_ = 0;
  int& line_;
  int depth_ = 0;
  int mentions_of_more_ = 0;
};

}  // namespace treadle::jinja
