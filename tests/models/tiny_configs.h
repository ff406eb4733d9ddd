// Every architecture, small and with awkward sizes. A new one needs only a row in the table.
#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace treadle::test {

struct TinyConfig {
  std::string name;
  std::string members;  // Of config.json, besides its vocabulary. Of two with one key, the later counts.
  bool endless = false;
};

inline void PrintTo(const TinyConfig& config, std::ostream* out) { *out << config.name; }

std::vector<TinyConfig> tiny_configs();

}  // namespace treadle::test
