#include "graph/backend.h"

#include <array>

namespace treadle {

std::string_view format_as(Precision precision) {
  constexpr std::array<std::string_view, 3> kNames = {"f32", "bf16", "int16"};
  return kNames.at(static_cast<size_t>(precision));
}

}  // namespace treadle
