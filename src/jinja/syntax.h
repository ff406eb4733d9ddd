// A parsed template.
#pragma once

#include "jinja/builtin.h"
#include "jinja/operators.h"

namespace treadle::jinja {

// Each kind's comment gives its operands.
struct Expression {
  enum class Type : uint8_t {
    kConstant,
    kName,
    kList,       // items
    kTuple,      // items
    kDict,       // key, value, key...
    kAttribute,  // subject
    kItem,       // subject, key
    kSlice,      // subject, start, stop, step
    kCall,       // function, arguments
    kBuiltin,    // subject, arguments; a filter or a test
    kKeyword,    // value; an argument `name=value`, or a parameter with a default
    kSpread,     // value; an argument `*value` or `**value`
    kNot,        // operand
    kAnd,        // left, right
    kOr,         // left, right
    kOperator,   // left, right
    kChain,      // comparisons, of which each but the first takes its left operand from the one before
    kChoice,     // condition, then, else
    kCaptured,   // the text of the statement's body
  };

  Type type = Type::kConstant;
  int line = 0;
  int height = 0;
  Value value;  // The constant, or else the name.
  Operator op{};
  Builtin builtin = nullptr;  // Null if there is none of that name, which is an error only once it is reached.
  std::vector<Expression> operands;
};

struct Statement;
using Block = std::vector<Statement>;

// Each kind's comment gives its expressions, and then its blocks.
struct Statement {
  enum class Type : uint8_t {
    kPrint,         // value
    kIf,            // conditions; one for each, and perhaps the else
    kFor,           // target, items, perhaps a condition; body, else
    kRecursiveFor,  // likewise
    kSet,           // target, value; perhaps a body to capture
    kCapture,       // value to print; body
    kWith,          // target, value, target...; body
    kMacro,         // name, parameters; body
    kCall,          // call, the caller's parameters; the caller's body
    kBreak,
    kContinue,
  };

  Type type = Type::kPrint;
  int line = 0;
  std::vector<Expression> expressions;
  std::vector<Block> blocks;
  bool takes_more = false;  // A macro that mentions `varargs` or `kwargs`.
};

// `line` follows the work, so it says where an error is.
Block parse(std::string_view source, int& line);

}  // namespace treadle::jinja
