// Tables of methods, filters and tests.
#pragma once

#include <algorithm>
#include <span>

#include "jinja/value.h"

namespace treadle::jinja {

using Builtin = Value (*)(const Value& self, const Arguments& arguments);

struct NamedBuiltin {
  std::string_view name;
  Builtin function;
};

// Null if there is none of that name.
inline Builtin find_builtin(std::span<const NamedBuiltin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &NamedBuiltin::name);
  return found == table.end() ? nullptr : found->function;
}

Builtin find_filter(std::string_view name);
Builtin find_test(std::string_view name);
// The filters that find_filter() gives for lists and dicts.
Builtin find_collection_filter(std::string_view name);

// A function that calls `function` with `self`.
Value bind(Builtin function, Value self);

}  // namespace treadle::jinja
