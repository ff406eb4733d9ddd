// JSON values. This header only declares them: a source file that looks inside includes <nlohmann/json.hpp>.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "core/input_file.h"

namespace treadle {

// Keeps keys in their order, but finds them by a linear search: use nlohmann::json for objects with thousands.
using Json = nlohmann::ordered_json;

// `origin` names the text in errors. Nesting deeper than 200 levels is refused.
Json parse_json(std::string_view text, std::string_view origin);
Json read_json(const Path& path);

// Bytes that are not UTF-8 become U+FFFD. A negative indent gives one line.
std::string json_text(const Json& value, int indent = -1);
void write_json(const Path& path, const Json& value);

}  // namespace treadle
