// Names of models on the Hugging Face Hub, and of their files.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace treadle {

struct HubName {
  std::string repository;  // "owner/name".
  std::string choice;      // What follows a colon: a GGUF type or a file's name. It may be empty.

  // Nothing unless it has the form of one.
  static std::optional<HubName> parse(std::string_view text);
};

// Whether it is a relative path that cannot leave the folder it is joined to, and has no control character.
bool is_safe_file_name(std::string_view name);

}  // namespace treadle
