// The reference, posing as a GPU with little memory or small buffers.
#pragma once

#include "backends/reference/reference_backend.h"

namespace treadle::test {

class LimitedDevice final : public Backend {
 public:
  explicit LimitedDevice(int64_t memory, int64_t largest_tensor = int64_t{1} << 40)
      : memory_(memory), largest_tensor_(largest_tensor) {}

  std::string id() const override { return "limited"; }
  std::string description() const override { return id(); }
  Precision precision() const override { return Precision::kF32; }
  int64_t available_bytes() const override { return memory_; }
  bool uses_host_memory() const override { return false; }
  int64_t largest_tensor_bytes() const override { return largest_tensor_; }

  Tensor allocate(const TensorType& type) override {
    require(type.bytes() <= std::min(memory_, largest_tensor_), "an allocation of {} is too large", type.bytes());
    return inner_->allocate(type);
  }
  void write_bytes(const Tensor& tensor, std::span<const std::byte> bytes) override {
    inner_->write_bytes(tensor, bytes);
  }
  void read_bytes(const Tensor& tensor, std::span<std::byte> bytes) override { inner_->read_bytes(tensor, bytes); }
  std::unique_ptr<Program> compile(Graph graph) override { return inner_->compile(std::move(graph)); }

 private:
  std::unique_ptr<Backend> inner_ = make_reference_backend();
  int64_t memory_;
  int64_t largest_tensor_;
};

}  // namespace treadle::test
