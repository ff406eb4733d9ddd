#include "core/json.h"

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/output_file.h"

namespace treadle {

Json parse_json(std::string_view text, std::string_view origin) {
  constexpr int kMaxDepth = 200;  // Copying and printing a value recurse.
  try {
    return Json::parse(text, [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      require(depth <= kMaxDepth, "{} nests deeper than {} levels", origin, kMaxDepth);
      return true;
    });
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.<kind>] <cause>"
    fail("{} is not valid JSON: {}", origin, message.substr(message.find(' ') + 1));
  }
}

Json read_json(const Path& path) { return parse_json(read_file(path), path.string()); }

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void write_json(const Path& path, const Json& value) { write_file(path, json_text(value, 2) + '\n'); }

}  // namespace treadle
