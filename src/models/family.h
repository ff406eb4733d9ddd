// The architectures that a config.json or --arch can name.
#pragma once

#include <span>

#include "models/architecture.h"
#include "models/config_reader.h"

namespace treadle {

struct Family {
  std::string_view model_type;  // In config.json.
  std::shared_ptr<const Architecture> (*make)(const ConfigReader&);
  std::string_view arch;  // For --arch. Empty if the family has no rule of size.
  Json (*for_size)(const SizeRequest&);
};

template <class T>
std::shared_ptr<const Architecture> make_from_config(const ConfigReader& config) {
  return std::make_shared<T>(config);
}

std::span<const Family> transformer_families();
std::span<const Family> rwkv_families();
std::span<const Family> delta_families();

}  // namespace treadle
