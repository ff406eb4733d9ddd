// What all of one backend's programs share.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "backends/cpu/products.h"
#include "backends/cpu/team.h"
#include "core/page_buffer.h"

namespace treadle::cpu {

struct CpuBuffer final : Buffer {
  explicit CpuBuffer(int64_t bytes) : pages(bytes) {}
  PageBuffer pages;
};

inline std::byte* address(const Tensor& tensor) {
  return static_cast<CpuBuffer&>(*tensor.buffer).pages.data() + tensor.offset;
}

// A constant in a form that kernels read. It is filled when a program that needs it first runs.
struct PreparedConstant {
  enum class Form : uint8_t { kFloats, kPackedRows, kPackedColumns, kCoded };

  HostTensor source;
  Form form;
  int64_t bytes;
  std::byte* data = nullptr;
  std::shared_ptr<PageBuffer> pages;  // May hold other constants too.
};

struct Device {
  Device(const Simd& chosen, std::optional<Precision> asked, int threads, bool profile_kernels)
      : simd(chosen),
        precision(asked.value_or(simd.fastest)),
        keeps_codes(asked != Precision::kF32),
        profiling(profile_kernels),
        products(simd, precision),
        team(threads) {}

  // The same for the same bytes in the same form, so programs share it.
  PreparedConstant& constant(const HostTensor& source, PreparedConstant::Form form);
  // Those not yet filled.
  void fill(const std::vector<PreparedConstant*>& wanted);
  Packed packed_form(const PreparedConstant& prepared) const;

  const Simd simd;
  const Precision precision;
  const bool keeps_codes;  // Of quantized weights, instead of expanding them.
  const bool profiling;
  const Products products;
  Team team;
  PageBuffer arena;  // As large as the largest program that has run needs.
  std::map<std::string, KernelProfile> profile;
  std::map<std::tuple<const std::byte*, Shape, DType, PreparedConstant::Form>, PreparedConstant> constants;
};

}  // namespace treadle::cpu
