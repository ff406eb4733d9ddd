// Enumerations that users spell. One has a specialisation of Names with `kKind`, a noun for errors, and `kAll`, an
// array of names in the order of its values.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace treadle {

template <class Enum>
struct Names;

template <class Enum>
  requires requires { Names<Enum>::kAll; }
std::string_view format_as(Enum value) {
  return Names<Enum>::kAll.at(static_cast<size_t>(value));
}

// Throws if `name` is not among `names`.
size_t find_name(std::string_view name, std::span<const std::string_view> names, std::string_view kind);

template <class Enum>
Enum parse_name(std::string_view name) {
  return static_cast<Enum>(find_name(name, Names<Enum>::kAll, Names<Enum>::kKind));
}

}  // namespace treadle
