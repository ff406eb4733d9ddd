#include "backends/split/rehearsal.h"

#include <algorithm>
#include <utility>

#include "backends/split/placeholders.h"

namespace treadle {
namespace {

class IdleProgram final : public Program {
 public:
  void run() override {}
  int64_t working_bytes() const override { return 0; }
  double operations() const override { return 0; }
};

class RehearsalBackend final : public Backend {
 public:
  explicit RehearsalBackend(Backend& real) : real_(real) {}

  std::string id() const override { return real_.id(); }
  std::string description() const override { return real_.description(); }
  Precision precision() const override { return real_.precision(); }
  int64_t available_bytes() const override { return std::numeric_limits<int64_t>::max(); }
  // None, so that no check of memory fails.
  std::vector<const Backend*> devices() const override { return {}; }
  const Backend& device_for(int layer) const override { return real_.device_for(layer); }

  Tensor allocate(const TensorType& type) override { return allocate_for(kNoLayer, type); }
  Tensor allocate_for(int layer, const TensorType& type) override {
    const Backend* device = &device_for(layer);
    if (!tensors_.contains(device)) tensors_.emplace(device, real_.allocate_for(layer, f32({1})));
    return tensors_.at(device).take(type);
  }
  void write_bytes(const Tensor& /*tensor*/, std::span<const std::byte> /*bytes*/) override {}
  void read_bytes(const Tensor& /*tensor*/, std::span<std::byte> bytes) override {
    std::ranges::fill(bytes, std::byte{0});
  }

  std::unique_ptr<Program> compile(Graph graph) override {
    const std::unique_ptr<Program> program = real_.compile(std::move(graph));
    for (const Backend* device : real_.devices()) {
      working_bytes_[device] = std::max(working_bytes_[device], program->working_bytes_on(*device));
    }
    return std::make_unique<IdleProgram>();
  }

  std::map<const Backend*, int64_t> needs() const {
    std::map<const Backend*, int64_t> bytes = working_bytes_;
    for (const auto& [device, tensors] : tensors_) bytes[device] += tensors.bytes();
    return bytes;
  }

 private:
  Backend& real_;
  std::map<const Backend*, Placeholders> tensors_;
  std::map<const Backend*, int64_t> working_bytes_;  // One model's programs share theirs, so the largest counts.
};

}  // namespace

std::map<const Backend*, int64_t> rehearse(Backend& backend, const Rehearsal& work) {
  RehearsalBackend rehearsal(backend);
  work(rehearsal);
  return rehearsal.needs();
}

}  // namespace treadle
