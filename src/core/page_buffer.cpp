#include "core/page_buffer.h"

#include <sys/mman.h>

#include "core/error.h"
#include "core/units.h"

namespace treadle {

PageBuffer::PageBuffer(int64_t bytes) {
  if (bytes == 0) return;
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail("out of memory: the system refused {} more", format_bytes(static_cast<double>(bytes)));
#ifdef MADV_HUGEPAGE
  ::madvise(pages, bytes, MADV_HUGEPAGE);
#endif
  pages_ = {static_cast<std::byte*>(pages), Unmap{bytes}};
}

void PageBuffer::Unmap::operator()(std::byte* pages) const { ::munmap(pages, bytes); }

}  // namespace treadle
