#include "jinja/expression_parser.h"

#include <array>
#include <charconv>
#include <optional>
#include <utility>

namespace treadle::jinja {
namespace {

using Form = Expression::Type;
using Word = Lexeme::Type;

struct Spelling {
  std::string_view sign;
  Operator op;
  int level;  // A higher one binds tighter. All group from the left, even powers.
};

constexpr int kComparisonLevel = 0;
constexpr int kTightestLevel = 4;
constexpr auto kSpellings = std::to_array<Spelling>({
    {"==", Operator::kEqual, 0},
    {"!=", Operator::kNotEqual, 0},
    {"<", Operator::kLess, 0},
    {"<=", Operator::kLessOrEqual, 0},
    {">", Operator::kGreater, 0},
    {">=", Operator::kGreaterOrEqual, 0},
    {"in", Operator::kIn, 0},
    {"+", Operator::kAdd, 1},
    {"-", Operator::kSubtract, 1},
    {"~", Operator::kConcatenate, 2},
    {"*", Operator::kMultiply, 3},
    {"/", Operator::kDivide, 3},
    {"//", Operator::kFloorDivide, 3},
    {"%", Operator::kModulo, 3},
    {"**", Operator::kPower, 4},
});

std::optional<Operator> accept_operator(ExpressionParser& parser, int level) {
  if (level == kComparisonLevel && parser.sees("in", 1) && parser.accept("not")) {
    parser.next();
    return Operator::kNotIn;
  }
  for (const Spelling& spelling : kSpellings) {
    if (spelling.level == level && parser.accept(spelling.sign)) return spelling.op;
  }
  return std::nullopt;
}

// A long sum is parsed by a loop, but evaluated and destroyed by recursion, so its height is bounded too.
void add_operand(Expression& parent, Expression operand) {
  parent.height = std::max(parent.height, operand.height + 1);
  require(parent.height <= kDeepestNesting, "an expression nests deeper than {} levels", kDeepestNesting);
  parent.operands.push_back(std::move(operand));
}

Expression over(Expression parent, Expression operand) {
  add_operand(parent, std::move(operand));
  return parent;
}

Expression operation(Expression node, Operator op, Expression left, Expression right) {
  node.op = op;
  return over(over(std::move(node), std::move(left)), std::move(right));
}

}  // namespace

const Lexeme& ExpressionParser::next() {
  const Lexeme& lexeme = peek();
  line_ = lexeme.line;
  ++next_;
  return lexeme;
}

bool ExpressionParser::sees(std::string_view word, size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.type == Word::kName || lexeme.type == Word::kSign) && lexeme.text == word;
}

bool ExpressionParser::accept(std::string_view word) {
  if (!sees(word)) return false;
  next();
  return true;
}

void ExpressionParser::expect(std::string_view word) {
  if (!accept(word)) fail_expecting(fmt::format("'{}'", word));
}

void ExpressionParser::fail_expecting(std::string_view wanted) {
  const Lexeme& found = next();
  require(found.type != Word::kEnd, "expected {}, but the template ends", wanted);
  fail("expected {}, but found '{:.40}'", wanted, found.text);
}

Expression ExpressionParser::node(Form type, Value value) const {
  return {.type = type, .line = line_, .value = std::move(value)};
}

template <class Read>
void ExpressionParser::read_until(std::string_view close, Read read_one) {
  while (!accept(close)) {
    read_one();
    if (!accept(",")) return expect(close);
  }
}

Expression ExpressionParser::name() {
  if (peek().type != Word::kName) fail_expecting("a name");
  if (sees("varargs") || sees("kwargs")) ++mentions_of_more_;
  return node(Form::kName, MarkedText(next().text));
}

Expression ExpressionParser::expression() {
  const Nesting nesting = nest();
  Expression result = logic(true);
  while (accept("if")) {
    Expression choice = over(node(Form::kChoice), logic(true));
    add_operand(choice, std::move(result));
    result = over(std::move(choice), accept("else") ? expression() : node(Form::kConstant));
  }
  return result;
}

Expression ExpressionParser::tuple(bool allows_choice) {
  const auto item = [&] { return allows_choice ? expression() : logic(true); };
  Expression first = item();
  if (!sees(",")) return first;
  Expression result = over(node(Form::kTuple), std::move(first));
  while (accept(",") && !sees(")") && peek().type != Word::kClose) add_operand(result, item());
  return result;
}

Expression ExpressionParser::target() {
  const Nesting nesting = nest();
  const auto item = [&] {
    if (accept("(")) {
      Expression inner = target();
      expect(")");
      return inner;
    }
    Expression variable = name();
    return accept(".") ? over(node(Form::kAttribute, name().value), std::move(variable)) : variable;
  };
  Expression first = item();
  if (!sees(",")) return first;
  Expression result = over(node(Form::kTuple), std::move(first));
  while (accept(",") && !sees(")")) add_operand(result, item());
  return result;
}

void ExpressionParser::add_parameters(std::vector<Expression>& parameters) {
  expect("(");
  read_until(")", [&] {
    Expression parameter = name();
    parameters.push_back(accept("=") ? over(node(Form::kKeyword, parameter.value), expression()) : parameter);
  });
}

Expression ExpressionParser::logic(bool is_or) {
  const auto operand = [&] { return is_or ? logic(false) : negation(); };
  Expression left = operand();
  while (accept(is_or ? "or" : "and")) {
    left = over(node(is_or ? Form::kOr : Form::kAnd), std::move(left));
    add_operand(left, operand());
  }
  return left;
}

Expression ExpressionParser::negation() {
  if (!accept("not")) return comparison();
  const Nesting nesting = nest();
  return over(node(Form::kNot), negation());
}

Expression ExpressionParser::comparison() {
  Expression left = arithmetic(kComparisonLevel + 1);
  Expression chain = node(Form::kChain);
  while (const std::optional<Operator> op = accept_operator(*this, kComparisonLevel)) {
    add_operand(chain,
                operation(node(Form::kOperator), *op, std::exchange(left, {}), arithmetic(kComparisonLevel + 1)));
  }
  if (chain.operands.empty()) return left;
  return chain.operands.size() == 1 ? std::move(chain.operands[0]) : std::move(chain);
}

Expression ExpressionParser::arithmetic(int level) {
  if (level > kTightestLevel) return unary(true);
  Expression left = arithmetic(level + 1);
  while (const std::optional<Operator> op = accept_operator(*this, level)) {
    left = operation(node(Form::kOperator), *op, std::move(left), arithmetic(level + 1));
  }
  return left;
}

Expression ExpressionParser::unary(bool takes_filters) {
  const Nesting nesting = nest();
  Expression result;
  if (sees("-") || sees("+")) {
    const Operator op = next().text == "-" ? Operator::kSubtract : Operator::kAdd;
    result = operation(node(Form::kOperator), op, node(Form::kConstant, 0), unary(false));
  } else {
    result = postfix(primary());
  }
  while (takes_filters && (sees("|") || sees("is") || sees("("))) {
    result = accept("|")    ? filter(std::move(result))
             : accept("is") ? test(std::move(result))
                            : postfix(std::move(result));
  }
  return result;
}

Expression ExpressionParser::primary() {
  if (accept("true") || accept("True")) return node(Form::kConstant, true);
  if (accept("false") || accept("False")) return node(Form::kConstant, false);
  if (accept("none") || accept("None")) return node(Form::kConstant, Value::none());
  if (peek().type == Word::kName) return name();
  if (peek().type == Word::kInteger || peek().type == Word::kReal) return number();
  if (peek().type == Word::kString) {
    MarkedText text;
    while (peek().type == Word::kString) text.append(next().text);
    return node(Form::kConstant, std::move(text));
  }
  Expression result;
  if (accept("(")) {
    result = sees(")") ? node(Form::kTuple) : tuple();
    expect(")");
  } else if (accept("[")) {
    result = node(Form::kList);
    read_until("]", [&] { add_operand(result, expression()); });
  } else if (accept("{")) {
    result = node(Form::kDict);
    read_until("}", [&] {
      add_operand(result, expression());
      expect(":");
      add_operand(result, expression());
    });
  } else {
    fail_expecting("an expression");
  }
  return result;
}

Expression ExpressionParser::number() {
  const Lexeme& lexeme = next();
  const auto read = [&](auto value, size_t start, auto... base) {
    const char* last = lexeme.text.data() + lexeme.text.size();
    const auto [end, error] = std::from_chars(lexeme.text.data() + start, last, value, base...);
    require(error == std::errc() && end == last, "the number {} is malformed or too large", lexeme.text);
    return node(Form::kConstant, value);
  };
  if (lexeme.type == Word::kReal) return read(0.0, 0);
  const size_t prefix = std::string_view("bBoOxX").find(lexeme.text.c_str()[1]);
  return prefix == std::string::npos ? read(int64_t{}, 0) : read(int64_t{}, 2, prefix < 2 ? 2 : prefix < 4 ? 8 : 16);
}

Expression ExpressionParser::postfix(Expression subject) {
  while (true) {
    if (sees("(")) {
      subject = with_arguments(over(node(Form::kCall), std::move(subject)));
    } else if (accept("[")) {
      subject = subscript(std::move(subject));
      expect("]");
    } else if (!accept(".")) {
      return subject;
    } else if (peek().type == Word::kInteger) {
      subject = over(over(node(Form::kItem), std::move(subject)), number());
    } else {
      subject = over(node(Form::kAttribute, name().value), std::move(subject));
    }
  }
}

Expression ExpressionParser::subscript(Expression subject) {
  const Expression none = node(Form::kConstant, Value::none());
  const auto bound = [&] { return sees(":") || sees("]") ? none : expression(); };
  Expression result = over(node(Form::kItem), std::move(subject));
  add_operand(result, sees(":") ? none : tuple());
  if (!accept(":")) return result;
  result.type = Form::kSlice;
  add_operand(result, bound());
  return over(std::move(result), accept(":") ? bound() : none);
}

Expression ExpressionParser::filter(Expression subject) {
  Expression result = over(node(Form::kBuiltin, name().value), std::move(subject));
  result.builtin = find_filter(result.value.bytes());
  if (!sees("(")) return result;
  return with_arguments(std::move(result));
}

Expression ExpressionParser::test(Expression subject) {
  const bool negates = accept("not");
  Expression result = over(node(Form::kBuiltin, name().value), std::move(subject));
  result.builtin = find_test(result.value.bytes());
  const Word type = peek().type;
  if (sees("(")) {
    result = with_arguments(std::move(result));
  } else if (type == Word::kSign ? sees("[") || sees("{")
                                 : type != Word::kClose && !sees("else") && !sees("or") && !sees("and")) {
    add_operand(result, postfix(primary()));
  }
  if (!negates) return result;
  return over(node(Form::kNot), std::move(result));
}

Expression ExpressionParser::with_arguments(Expression call) {
  expect("(");
  read_until(")", [&] {
    if (sees("*") || sees("**")) {
      Expression spread = node(Form::kSpread, MarkedText(next().text));
      add_operand(call, over(std::move(spread), expression()));
    } else if (sees("=", 1)) {
      Expression keyword = node(Form::kKeyword, name().value);
      next();
      add_operand(call, over(std::move(keyword), expression()));
    } else {
      add_operand(call, expression());
    }
  });
  return call;
}

}  // namespace treadle::jinja
