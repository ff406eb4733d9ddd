// Looking inside values. What is absent is undefined, and looking inside that is an error.
#pragma once

#include "jinja/value.h"

namespace treadle::jinja {

// value.name, which prefers a method to an item.
Value get_attribute(const Value& value, const Value& name);
// value[key], which prefers an item.
Value get_item(const Value& value, const Value& key);
// For filters: `path` is a key, or several with dots between them.
Value get_path(const Value& value, const Value& path);
// value[start:stop:step], where each may be none.
Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step);

}  // namespace treadle::jinja
