// The methods of Python's strings, lists and dicts.
#pragma once

#include <optional>

#include "jinja/value.h"

namespace treadle::jinja {

// Bound to `self`. One that would change it is undefined, as in the sandbox of transformers.
std::optional<Value> find_method(const Value& self, const Value& name);

// A dict's entries, each as a tuple.
Items pairs_of(const Value& dict);

}  // namespace treadle::jinja
