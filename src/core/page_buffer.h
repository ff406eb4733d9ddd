#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace treadle {

// Zeroed, page-aligned memory straight from the system. It becomes resident as it is touched, in huge pages where the
// system offers them.
class PageBuffer {
 public:
  PageBuffer() = default;
  explicit PageBuffer(int64_t bytes);

  std::byte* data() const { return pages_.get(); }
  int64_t size() const { return pages_.get_deleter().bytes; }

 private:
  struct Unmap {
    int64_t bytes;
    void operator()(std::byte* pages) const;
  };
  std::unique_ptr<std::byte, Unmap> pages_{nullptr, Unmap{0}};
};

}  // namespace treadle
