#include "backends/cuda/images.h"

// images.inc has a line IMAGE(kernel, "path") for each kernel.
#define IMAGE(kernel, path)                                                                               \
  asm(".pushsection .rodata\n.balign 16\ntreadle_image_" #kernel ":\n.incbin \"" path "\"\n.popsection"); \
  extern "C" [[gnu::visibility("hidden")]] const char treadle_image_##kernel[];
#include "images.inc"
#undef IMAGE

namespace treadle::cuda {

const void* image_of(std::string_view kernel) {
#define IMAGE(name, path) \
  if (kernel == #name) return treadle_image_##name;
#include "images.inc"  // NOLINT(readability-duplicate-include)
#undef IMAGE
  return nullptr;
}

}  // namespace treadle::cuda
