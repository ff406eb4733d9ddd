#include "backends/selftest/builder.h"

#include <fmt/format.h>

#include <cmath>

#include "ops/pointwise.h"

namespace treadle::cases {
namespace {

// Each tensor is followed by a margin as long as the widest vector. An input's holds NaN, which spoils the result of a
// kernel that uses it. An output's is compared like the output.
constexpr int64_t kMargin = 16;

struct OddlyPlaced final : HostMemory {
  explicit OddlyPlaced(int64_t size) : bytes(size + 1) {}
  std::byte* data() { return bytes.data() + 1; }
  std::vector<std::byte> bytes;
};

Tensor margin_of(const Tensor& tensor) { return {tensor.buffer, tensor.type.bytes(), f32({kMargin})}; }

}  // namespace

Fill normal(float deviation, float mean) {
  return [=](int64_t, float draw) { return mean + deviation * draw; };
}

Fill positive() {
  return [](int64_t, float draw) { return 0.5F + std::abs(draw); };
}

Fill on_grid(float deviation, float step, float offset) {
  return [=](int64_t, float draw) { return std::round(deviation * draw / step) * step + offset; };
}

std::vector<float> Builder::draw(const Shape& shape, const Fill& fill) {
  const Random random = next_random();
  const TensorType type = f32(shape);
  const int64_t columns = type.columns();
  std::vector<float> values(type.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = fill(i / columns, random.normal(i));
  return values;
}

Tensor Builder::allocate_with_margin(const Shape& shape, float margin) {
  Tensor tensor = backend_.allocate(f32({f32(shape).size() + kMargin})).slice(0, shape);
  backend_.write(margin_of(tensor), std::vector<float>(kMargin, margin));
  return tensor;
}

Tensor Builder::allocate_watched(std::string_view role, int64_t number, const Shape& shape, Scale scale) {
  Tensor tensor = allocate_with_margin(shape, 1);
  const std::string label = fmt::format("{} {}", role, number);
  watched_.push_back({label, tensor, scale});
  watched_.push_back({"the memory after " + label, margin_of(tensor)});
  return tensor;
}

Value Builder::refilled(const Tensor& tensor, const Fill& fill) {
  const Shape& shape = tensor.type.shape;
  inputs_.push_back({tensor});
  for (HostTensor& contents : inputs_.back().contents) contents = HostTensor::from_floats(shape, draw(shape, fill));
  return graph_.tensor(tensor);
}

Value Builder::input(const Shape& shape, const Fill& fill) { return refilled(allocate_with_margin(shape, NAN), fill); }

Value Builder::parameter(const Shape& shape, const Fill& fill) {
  trainables_.push_back({input(shape, fill)});
  return trainables_.back().parameter;
}

Value Builder::state(const Shape& shape, const Fill& fill) {
  return refilled(allocate_watched("state", state_count_++, shape, {}), fill);
}

Value Builder::cache(const Shape& shape, DType dtype) {
  if (dtype == DType::kF32) return state(shape);
  const TensorType type{dtype, shape};
  const Tensor words = allocate_with_margin({type.bytes() / int64_t{sizeof(float)}}, 1);
  watched_.push_back({"the memory after a cache", margin_of(words)});
  Input& added = inputs_.emplace_back(Input{{words.buffer, 0, type}});
  for (HostTensor& contents : added.contents) {
    const auto memory = std::make_shared<OddlyPlaced>(type.bytes());
    encode_floats(draw(shape, normal()), dtype, memory->data());
    contents = {type, memory->data(), memory};
  }
  return graph_.tensor(added.tensor);
}

Value Builder::constant(const Shape& shape, DType dtype, const Fill& fill) {
  const TensorType type{dtype, shape};
  const auto memory = std::make_shared<OddlyPlaced>(type.bytes());
  encode_floats(draw(shape, fill), dtype, memory->data());
  return graph_.constant({type, memory->data(), memory});
}

Value Builder::integers(const Shape& shape, const std::function<std::vector<int32_t>(int run, Random random)>& make) {
  Input& added = inputs_.emplace_back(Input{backend_.allocate(i32(shape))});
  for (int run = 0; run < kRuns; ++run) added.contents[run] = HostTensor::from_ints(shape, make(run, next_random()));
  return graph_.tensor(added.tensor);
}

Value Builder::ids(int64_t count, int32_t lowest, int32_t highest) {
  return integers({count}, [&](int run, Random random) {
    std::vector<int32_t> values(count);
    for (int64_t i = 0; i < count; ++i)
      values[i] = lowest + static_cast<int32_t>(random.below(highest - lowest + 1, i));
    values.front() = run == 0 ? highest : lowest;
    values.back() = run == 0 ? lowest : highest;
    return values;
  });
}

Value Builder::slice(Value tensor, int64_t first, const Shape& shape) {
  return graph_.tensor(graph_[tensor.id].tensor->slice(first, shape));
}

void Builder::result(Value value, Scale scale) {
  if (!loss_) loss_ = value;
  const Tensor tensor = allocate_watched("result", result_count_++, value.type().shape, scale);
  store(refilled(tensor, normal(NAN)), value);
}

void Builder::add_gradients(Recompute recompute) {
  for (int64_t number = 0; Trainable& trainable : trainables_) {
    const Shape shape = trainable.parameter.type().shape;
    constexpr float kEarlier = 0.25;  // A sum is rounded at the size of its terms, even where they cancel.
    const Tensor gradient = allocate_watched("gradient", number++, shape, {.at_least = kEarlier});
    backend_.write(gradient, draw(shape, normal(kEarlier)));
    trainable.gradient = graph_.tensor(gradient);
  }
  seed_ = input(loss_.type().shape, seed_fill_);
  treadle::add_gradients(loss_, seed_, trainables_, recompute);
}

void Builder::write_inputs(int run) {
  for (const Input& each : inputs_) backend_.write_bytes(each.tensor, each.contents[run].bytes());
}

}  // namespace treadle::cases
