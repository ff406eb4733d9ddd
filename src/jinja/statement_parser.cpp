#include <utility>

#include "jinja/expression_parser.h"

namespace treadle::jinja {
namespace {

class StatementParser {
 public:
  StatementParser(std::string_view source, int& line) : parser_(lex(source, line), line) {}

  // Reads up to a tag that starts with one of `ends`, and stops before that word. With none, reads everything.
  Block block(std::initializer_list<std::string_view> ends) {
    const Nesting nesting = parser_.nest();
    Block statements;
    while (parser_.peek().type != Lexeme::Type::kEnd) {
      const Lexeme& lexeme = parser_.next();
      Statement statement{.line = lexeme.line};
      if (lexeme.type == Lexeme::Type::kText) {
        statement.expressions.push_back(parser_.node(Expression::Type::kConstant, MarkedText(lexeme.text)));
      } else if (lexeme.type == Lexeme::Type::kOpenValue) {
        statement.expressions.push_back(parser_.tuple());
        close();
      } else if (std::ranges::any_of(ends, [&](std::string_view end) { return parser_.sees(end); })) {
        return statements;
      } else {
        read_tag(statement);
        close();
      }
      statements.push_back(std::move(statement));
    }
    if (ends.size() > 0) parser_.fail_expecting(fmt::format("'{}'", *ends.begin()));
    return statements;
  }

 private:
  using Type = Statement::Type;

  void close() {
    if (parser_.peek().type != Lexeme::Type::kClose) parser_.fail_expecting("the end of the tag");
    parser_.next();
  }

  // Closes the tag before it, and returns the word that ends it.
  std::string_view add_body(Statement& statement, std::initializer_list<std::string_view> ends) {
    parser_.accept(":");
    close();
    statement.blocks.push_back(block(ends));
    return parser_.next().text;
  }

  void read_tag(Statement& statement) {
    const Value name = parser_.name().value;
    const std::string_view word = name.bytes();
    if (word == "if") return read_if(statement);
    if (word == "for") return read_for(statement);
    if (word == "set") return read_set(statement);
    if (word == "with") return read_with(statement);
    if (word == "macro" || word == "call") return read_macro(statement, word == "call");
    if (word == "print") return statement.expressions.push_back(parser_.expression());
    if (word == "filter" || word == "generation") {
      statement.type = Type::kCapture;
      const Expression text = parser_.node(Expression::Type::kCaptured);
      statement.expressions.push_back(word == "filter" ? filtered(parser_.filter(text)) : text);
      add_body(statement, {word == "filter" ? "endfilter" : "endgeneration"});
      return;
    }
    require(word == "break" || word == "continue", "the tag '{}' is unknown or out of place", word);
    require(is_in_loop_, "'{}' is outside a loop", word);
    statement.type = word == "break" ? Type::kBreak : Type::kContinue;
  }

  Expression filtered(Expression subject) {
    while (parser_.accept("|")) subject = parser_.filter(std::move(subject));
    return subject;
  }

  void read_if(Statement& statement) {
    statement.type = Type::kIf;
    std::string_view end = "elif";
    while (end == "elif") {
      statement.expressions.push_back(parser_.tuple(false));
      end = add_body(statement, {"endif", "elif", "else"});
    }
    if (end == "else") add_body(statement, {"endif"});
  }

  void read_for(Statement& statement) {
    statement.expressions.push_back(parser_.target());
    parser_.expect("in");
    statement.expressions.push_back(parser_.tuple(false));
    if (parser_.accept("if")) statement.expressions.push_back(parser_.expression());
    statement.type = parser_.accept("recursive") ? Type::kRecursiveFor : Type::kFor;
    const bool was_in_loop = std::exchange(is_in_loop_, true);
    const std::string_view end = add_body(statement, {"endfor", "else"});
    is_in_loop_ = was_in_loop;
    if (end == "else") add_body(statement, {"endfor"});
  }

  void read_set(Statement& statement) {
    statement.type = Type::kSet;
    statement.expressions.push_back(parser_.target());
    if (parser_.accept("=")) return statement.expressions.push_back(parser_.tuple());
    statement.expressions.push_back(filtered(parser_.node(Expression::Type::kCaptured)));
    add_body(statement, {"endset"});
  }

  void read_with(Statement& statement) {
    statement.type = Type::kWith;
    while (parser_.peek().type != Lexeme::Type::kClose) {
      if (!statement.expressions.empty()) parser_.expect(",");
      statement.expressions.push_back(parser_.target());
      parser_.expect("=");
      statement.expressions.push_back(parser_.expression());
    }
    add_body(statement, {"endwith"});
  }

  void read_macro(Statement& statement, bool is_caller) {
    statement.type = is_caller ? Type::kCall : Type::kMacro;
    statement.expressions.push_back(is_caller ? Expression() : parser_.name());
    if (!is_caller || parser_.sees("(")) parser_.add_parameters(statement.expressions);
    if (is_caller) {
      statement.expressions[0] = parser_.expression();
      require(statement.expressions[0].type == Expression::Type::kCall, "'call' needs a call of a macro");
    }
    const int mentions = parser_.mentions_of_more();
    const bool was_in_loop = std::exchange(is_in_loop_, false);
    add_body(statement, {is_caller ? "endcall" : "endmacro"});
    is_in_loop_ = was_in_loop;
    statement.takes_more = parser_.mentions_of_more() > mentions;
  }

  ExpressionParser parser_;
  bool is_in_loop_ = false;
};

}  // namespace

Block parse(std::string_view source, int& line) { return StatementParser(source, line).block({}); }

}  // namespace treadle::jinja
