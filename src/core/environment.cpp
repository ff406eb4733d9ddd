#include "core/environment.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace treadle {

std::string text_variable(Variables names, std::string otherwise) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != 0) return value;
  }
  return otherwise;
}

bool flag_variable(Variables names) {
  const std::string value = text_variable(names);
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"},
                             [&](const char* word) { return ::strcasecmp(value.c_str(), word) == 0; });
}

Path path_variable(Variables names, const Path& otherwise) {
  const std::string path = text_variable(names, otherwise);
  return path.starts_with("~/") ? text_variable({"HOME"}, "~") + path.substr(1) : path;
}

Path user_cache_folder() { return path_variable({"XDG_CACHE_HOME"}, "~/.cache"); }

}  // namespace treadle
