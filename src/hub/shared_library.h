// A library that is loaded only when it is needed. Linking libcurl and libcrypto would make every command map and
// relocate a dozen libraries that few use.
#pragma once

#include <string>
#include <string_view>

namespace treadle {

// It stays loaded until the process ends.
class SharedLibrary {
 public:
  // Such as ("curl", 4) for libcurl.so.4.
  SharedLibrary(std::string_view name, int version);

  void* address_of(const char* symbol) const;

 private:
  std::string file_;
  void* handle_;
};

// The library's function of that name, with the type that its header declares.
#define TREADLE_FUNCTION_OF(library, name) reinterpret_cast<decltype(&(name))>((library).address_of(#name))

}  // namespace treadle
