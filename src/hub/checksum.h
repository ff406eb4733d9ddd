// The hashes by which the Hub names a file's contents: SHA-256 for large files, and Git's SHA-1 for the others.
#pragma once

#include "core/input_file.h"

namespace treadle {

// Whether it is 40 or 64 lower-case hexadecimal digits.
bool is_hash(std::string_view text);

// The length of `hash` says which kind it is.
bool has_hash(const Path& file, std::string_view hash);

}  // namespace treadle
