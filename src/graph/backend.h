// What a device does: allocate, copy, compile and run.
#pragma once

#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/names.h"
#include "graph/graph.h"

namespace treadle {

// How the operands of matrix products are rounded. Below float32, attention's cache is float16 too.
enum class Precision : uint8_t { kF32, kBF16, kInt16, kF16 };

template <>
struct Names<Precision> {
  static constexpr std::string_view kKind = "precision";
  static constexpr std::array<std::string_view, 4> kAll = {"f32", "bf16", "int16", "f16"};
};

// Totals over all runs, for one kernel at one shape.
struct KernelProfile {
  std::string kernel;
  int64_t calls = 0;
  double bytes = 0;
  double operations = 0;
  double seconds = 0;
};

class Backend;

// A compiled graph. It must not outlive its backend, which runs one program at a time.
class Program {
 public:
  virtual ~Program() = default;

  // Allocates nothing after its first call. It may return before the work is done.
  virtual void run() = 0;
  // What its first run will allocate for temporaries and re-encoded constants. A backend's programs share those, so
  // what others have allocated is left out.
  virtual int64_t working_bytes() const = 0;
  // The part of that on one of its backend's devices.
  virtual int64_t working_bytes_on(const Backend& /*device*/) const { return working_bytes(); }
  // Multiplications and additions in the last run's products and attention.
  virtual double operations() const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string id() const = 0;  // As `--device` spells it.
  virtual std::string description() const = 0;
  virtual Precision precision() const = 0;
  virtual int64_t available_bytes() const = 0;

  // A backend may be made of several devices, which have their own memory and precision.
  virtual std::vector<const Backend*> devices() const { return {this}; }
  // The one that runs a layer, and holds its weights and state.
  virtual const Backend& device_for(int /*layer*/) const { return *this; }
  // Whether its memory is the process's own, where an allocation takes none until it is written to.
  virtual bool uses_host_memory() const { return true; }

  // Whether attention's products have rounded operands, as other products do, in training too.
  virtual bool rounds_attention() const { return false; }
  // The most bytes in one tensor.
  virtual int64_t largest_tensor_bytes() const { return std::numeric_limits<int64_t>::max(); }

  // What a constant weight takes once it is packed, padding aside.
  virtual int64_t packed_bytes(const TensorType& weight) const { return f32(weight.shape).bytes(); }

  // Filled with zeros.
  virtual Tensor allocate(const TensorType& type) = 0;
  virtual Tensor allocate_for(int /*layer*/, const TensorType& type) { return allocate(type); }
  // `bytes` may be shorter than the tensor. A read, even of nothing, waits for every run.
  virtual void write_bytes(const Tensor& tensor, std::span<const std::byte> bytes) = 0;
  virtual void read_bytes(const Tensor& tensor, std::span<std::byte> bytes) = 0;
  // Waits for every run.
  virtual void finish() {}

  virtual std::unique_ptr<Program> compile(Graph graph) = 0;

  // The device's limits, measured now. Zero for a device that has no speed worth stating.
  virtual double measure_operations_per_second() { return 0; }  // At this precision; a fraction of a second.
  virtual double measure_quantized_operations_per_second() { return measure_operations_per_second(); }
  virtual double measure_bytes_per_second() { return 0; }  // Reading memory; under a second.
  // Empty unless the backend was opened for profiling.
  virtual std::vector<KernelProfile> profile() const { return {}; }

  template <class Range>
  void write(const Tensor& tensor, const Range& values) {
    write_bytes(tensor, std::as_bytes(std::span(values)));
  }

  template <class T = float>
  std::vector<T> read(const Tensor& tensor) {
    std::vector<T> values(tensor.type.bytes() / sizeof(T));
    read_bytes(tensor, std::as_writable_bytes(std::span(values)));
    return values;
  }
};

}  // namespace treadle
