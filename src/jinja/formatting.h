// Python's two ways to fill a pattern.
#pragma once

#include "jinja/value.h"

namespace treadle::jinja {

// pattern % values
MarkedText format_percents(const MarkedText& pattern, const Value& values);
// pattern.format(arguments)
MarkedText format_braces(const MarkedText& pattern, const Arguments& arguments);

}  // namespace treadle::jinja
