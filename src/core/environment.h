// Settings in environment variables. Of several names, the first that is set and not empty counts.
#pragma once

#include <initializer_list>
#include <string>

#include "core/input_file.h"

namespace treadle {

using Variables = std::initializer_list<const char*>;

std::string text_variable(Variables names, std::string otherwise = "");
// True for 1, on, yes and true, in any case.
bool flag_variable(Variables names);
// A leading "~/" is the home folder.
Path path_variable(Variables names, const Path& otherwise);

// Where programs keep what they can make or fetch again.
Path user_cache_folder();

}  // namespace treadle
