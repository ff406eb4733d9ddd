#include "core/names.h"

#include <fmt/ranges.h>

#include "core/error.h"

namespace treadle {

size_t find_name(std::string_view name, std::span<const std::string_view> names, std::string_view kind) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  fail("there is no {} \"{}\"; use {} or {}", kind, name,
       fmt::format("{}", fmt::join(names.first(names.size() - 1), ", ")), names.back());
}

}  // namespace treadle
