#include "core/error.h"

namespace treadle {

void throw_formatted(fmt::string_view format, fmt::format_args args) { throw Error(fmt::vformat(format, args)); }

}  // namespace treadle
