// The little that differs between CUDA and Vulkan: memory, and replaying a list of launches.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/backend.h"

namespace treadle::gpu {

using Address = uint64_t;  // On the device.

// An argument of a kernel.
struct Slot {
  enum Kind : uint8_t { kInput, kOutput, kInt, kFloat, kTable, kFolded };

  std::string_view name;
  Kind kind;
  int word;   // Where it starts among the launch's words. An address takes two, the low one first.
  int count;  // Of buffers or numbers.
};

// What describe_kernels.py reads from a kernel's source.
struct Signature {
  std::string_view name;
  std::vector<Slot> slots;
  int words;
  std::vector<std::string_view> options;
  std::vector<std::vector<int32_t>> variants;  // The values that the options may have together.
  std::vector<std::string_view> needs;         // Features of the device.
};

struct Launch {
  const Signature* kernel;
  std::vector<int32_t> options;
  std::vector<uint32_t> words;
  int64_t groups;  // Fewer than 2^31. They are independent, so a driver may start them in several parts.
  // It depends on a launch since the last barrier. Launches between two barriers may run in any order.
  bool after_barrier;
  // Upper estimates, whatever the batch holds.
  double operations;
  double bytes;
};

class Recording {
 public:
  virtual ~Recording() = default;
  // Sees every earlier write and run. It may return early; Driver::read() waits.
  virtual void run() = 0;
  // Runs one launch at a time, and returns the seconds of each.
  virtual std::vector<double> run_timed() = 0;
};

// It may outlive its driver's backend, so it keeps alive what freeing it needs. Freeing waits for work in flight.
struct Memory : Buffer {
  Address address = 0;  // A multiple of 256.
  int64_t bytes = 0;
  // What the host last wrote, if that was whole numbers from the start. It saves asking the device for a batch's shape.
  std::vector<int32_t> written_integers;
};

struct Traits {
  std::string id;  // As `--device` spells it.
  std::string description;
  Precision narrow;            // Its 16-bit precision, which is the default: kBF16 or kF16.
  int lanes;                   // In a subgroup: a power of two, from 4 to 64.
  int64_t cores;               // Roughly how many groups run side by side before any share a core.
  int64_t largest_allocation;  // A multiple of 256.
};

// Failures, such as too little memory or a lost device, are Errors.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual const Traits& traits() const = 0;
  virtual int64_t available_bytes() const = 0;
  // Null unless this device can run it.
  virtual const Signature* find_kernel(std::string_view name) = 0;

  // Filled with zeros.
  virtual std::shared_ptr<Memory> allocate(int64_t bytes) = 0;
  // Both are ordered with runs. `bytes` is free again on return.
  virtual void write(const Memory& memory, int64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void read(const Memory& memory, int64_t offset, std::span<std::byte> bytes) = 0;
  // Waits for all runs.
  virtual void finish() = 0;

  virtual std::unique_ptr<Recording> record(std::vector<Launch> launches) = 0;
};

// A device that a driver can see.
struct Adapter {
  std::string id;
  std::string name;
  enum Kind : uint8_t { kSoftware, kIntegrated, kDiscrete } kind;
  int64_t memory_bytes;
};

}  // namespace treadle::gpu
