// What all of one GPU backend's programs share.
#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "backends/gpu/driver.h"

namespace treadle::gpu {

// Writes a constant's form on the device, front to back, by calling `append` with each piece.
using Encoder = std::function<void(const HostTensor&, const std::function<void(std::span<const std::byte>)>& append)>;

// A constant in a form that kernels read. It is uploaded when a program that needs it first runs.
struct StoredConstant {
  HostTensor source;
  int64_t bytes;
  Encoder encode;
  std::shared_ptr<Memory> memory;
};

class Device {
 public:
  Device(std::unique_ptr<Driver> driver, Precision precision, bool profiling)
      : driver_(std::move(driver)), precision_(precision), profiling_(profiling) {}

  Driver& driver() const { return *driver_; }
  Precision precision() const { return precision_; }
  bool profiling() const { return profiling_; }
  std::map<std::string, KernelProfile>& profile() { return profile_; }
  const std::map<std::string, KernelProfile>& profile() const { return profile_; }

  // The same for the same bytes in the same `form`, so programs share it.
  StoredConstant& constant(const HostTensor& source, std::string form, int64_t bytes, Encoder encode);
  void upload(StoredConstant& constant);

  // The arena is buffers of Traits::largest_allocation, and a last one that may be smaller.
  void reserve_arena(int64_t bytes);
  int64_t arena_bytes() const { return arena_bytes_; }
  Address arena_address(int64_t offset) const;
  // Changes when addresses in the arena do.
  int64_t arena_version() const { return arena_version_; }

 private:
  std::unique_ptr<Driver> driver_;
  Precision precision_;
  bool profiling_;
  std::map<std::string, KernelProfile> profile_;
  std::map<std::tuple<const std::byte*, Shape, DType, std::string>, StoredConstant> constants_;
  std::vector<std::shared_ptr<Memory>> arena_;
  int64_t arena_bytes_ = 0;
  int64_t arena_version_ = 0;
};

inline Memory& memory_of(const Tensor& tensor) { return static_cast<Memory&>(*tensor.buffer); }

}  // namespace treadle::gpu
