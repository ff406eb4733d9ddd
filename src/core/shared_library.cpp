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
    : file_(fmt::format(kLibraryFile, name, version)), handle_(::dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail("{} needs {}: {}", user, file_, ::dlerror());
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = ::dlsym(handle_, symbol);
  require(address != nullptr, "{} has no {}", file_, symbol);
  return address;
}

}  // namespace treadle
