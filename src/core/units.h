// Quantities as people read and type them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace treadle {

std::string format_count(double count);       // "950", "1.2M", "110M"
std::string format_bytes(double bytes);       // "512 B", "1.2 GB"; powers of 1000
std::string format_duration(double seconds);  // "42s", "3m 05s", "2h 10m"

// "10M", "1.5B", "800k" or a plain number. `what` names the value in errors.
int64_t parse_count(std::string_view text, std::string_view what);
// In seconds: "30s", "20m", "1.5h", "2d", "1h30m", or a plain number of seconds.
double parse_duration(std::string_view text, std::string_view what);

}  // namespace treadle
