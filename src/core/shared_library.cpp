#include "core/shared_library.h"

#include <dlfcn.h>

#include "core/error.h"

namespace treadle {
namespace {

#ifdef __APPLE__
constexpr std::string_view kLibraryFile = "lib{}.{}.dylib";
#else
constexpr std::string_view kLibraryFile = "lib{}.so.{}";
#endif

}  // namespace

SharedLibrary::SharedLibrary(std::string_view name, int version, std::string_view user)
    : SharedLibrary({fmt::format(kLibraryFile, name, version)}, user) {}

SharedLibrary::SharedLibrary(const std::vector<std::string>& files, std::string_view user) {
  std::string reason;
  for (const std::string& file : files) {
    file_ = file;
    handle_ = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (reason.empty()) reason = ::dlerror();
  }
  fail("{} needs {}: {}", user, files.front(), reason);
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = ::dlsym(handle_, symbol);
  require(address != nullptr, "{} has no {}", file_, symbol);
  return address;
}

}  // namespace treadle
