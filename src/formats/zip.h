// Zip files whose entries are not compressed, and so can be used where they lie.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace treadle {

inline constexpr std::string_view kZipMagic = "PK\3\4";

using ZipEntries = std::map<std::string, std::span<const std::byte>>;

// The entries are parts of `archive`. They are not read, so their checksums go unchecked.
ZipEntries read_stored_zip(std::span<const std::byte> archive);

// The bytes of an archive with these contents, by name.
std::string stored_zip(const std::map<std::string, std::string>& entries);

}  // namespace treadle
