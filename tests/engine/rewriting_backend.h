#pragma once

#include <functional>
#include <utility>

#include "backends/reference/reference_backend.h"

namespace treadle::test {

// The reference, on graphs that a function changes first.
class RewritingBackend final : public Backend {
 public:
  explicit RewritingBackend(std::function<void(Graph&)> rewrite, Precision claimed = Precision::kF32)
      : rewrite_(std::move(rewrite)), claimed_(claimed) {}

  std::string id() const override { return "rewriting"; }
  std::string description() const override { return id(); }
  Precision precision() const override { return claimed_; }
  int64_t available_bytes() const override { return inner_->available_bytes(); }
  Tensor allocate(const TensorType& type) override { return inner_->allocate(type); }
  void write_bytes(const Tensor& tensor, std::span<const std::byte> bytes) override {
    inner_->write_bytes(tensor, bytes);
  }
  void read_bytes(const Tensor& tensor, std::span<std::byte> bytes) override { inner_->read_bytes(tensor, bytes); }

  std::unique_ptr<Program> compile(Graph graph) override {
    rewrite_(graph);
    return inner_->compile(std::move(graph));
  }

 private:
  std::unique_ptr<Backend> inner_ = make_reference_backend();
  std::function<void(Graph&)> rewrite_;
  Precision claimed_;
};

}  // namespace treadle::test
