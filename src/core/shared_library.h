// A library that is loaded only when it is needed, so that the program starts quickly, and starts where it is missing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace treadle {

// It stays loaded until the process ends.
class SharedLibrary {
 public:
  // Such as ("curl", 4, "downloading") for libcurl.so.4. `user` is what the error says needs it.
  SharedLibrary(std::string_view name, int version, std::string_view user);
  // The first of `files` that loads. The error is about the first.
  SharedLibrary(const std::vector<std::string>& files, std::string_view user);

  void* address_of(const char* symbol) const;

 private:
  std::string file_;
  void* handle_ = nullptr;
};

// The library's function of that name, with the type that its header declares.
#define TREADLE_FUNCTION_OF(library, name) reinterpret_cast<decltype(&(name))>((library).address_of(#name))

}  // namespace treadle
