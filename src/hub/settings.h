// What the environment says about the Hub, in huggingface_hub's variables.
#pragma once

#include <string>

#include "core/input_file.h"

namespace treadle {

struct HubSettings {
  std::string endpoint;  // With no slash at its end.
  std::string token;     // Empty for none, as are the next two.
  std::string certificate_file;
  std::string certificate_folder;
  Path cache;
  bool offline = false;
  // How many seconds the server may be silent.
  int64_t listing_patience = 0;
  int64_t download_patience = 0;

  static HubSettings from_environment();
};

}  // namespace treadle
