// Values as text, spelled as Python spells them.
#pragma once

#include <optional>

#include "jinja/value.h"

namespace treadle::jinja {

// Python's str(), except that an undefined value is empty.
MarkedText to_text(const Value& value);
// As to_text(), but a string stays the same value.
Value to_string(const Value& value);
MarkedText to_repr(const Value& value);

// The arguments of Python's json.dumps().
struct JsonStyle {
  bool only_ascii = false;
  bool sorts_keys = false;
  std::optional<MarkedText> indent;
  MarkedText after_item{", "};
  MarkedText after_key{": "};
};

MarkedText to_json(const Value& value, const JsonStyle& style);

}  // namespace treadle::jinja
