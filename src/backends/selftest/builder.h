// What a case builds its graph with. The data depends only on the seed, so every backend gets the same.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "core/random.h"
#include "graph/backend.h"
#include "passes/gradients.h"

namespace treadle::cases {

// A program runs this often, with new inputs each time, so that it meets whatever the last run left behind.
inline constexpr int kRuns = 2;

// Gives the elements of a row, each from its own draw from the standard normal distribution.
using Fill = std::function<float(int64_t row, float draw)>;

Fill normal(float deviation = 1, float mean = 0);
Fill positive();  // At least a half.
// Normal, rounded to multiples of `step`, plus `offset`.
Fill on_grid(float deviation, float step, float offset = 0);

// What the differences in a tensor are measured against: its largest value, unless this says otherwise.
struct Scale {
  bool by_row = false;
  float at_least = 0;  // For a result that cancels to nothing.
};

// A tensor that the graph writes.
struct Watched {
  std::string label;
  Tensor tensor;
  Scale scale;
};

class Builder {
 public:
  Builder(Backend& backend, Random random) : backend_(backend), random_(random) {}
  Builder(const Builder&) = delete;  // Its values point at its graph.

  Value input(const Shape& shape, const Fill& fill = normal());
  // An input to differentiate with respect to.
  Value parameter(const Shape& shape, const Fill& fill = normal());
  // An input that the graph also writes.
  Value state(const Shape& shape, const Fill& fill = normal());
  // A state that may be f16. It is then compared only through what reads it.
  Value cache(const Shape& shape, DType dtype);
  // It lies at an odd address.
  Value constant(const Shape& shape, DType dtype, const Fill& fill = normal());
  Value integers(const Shape& shape, const std::function<std::vector<int32_t>(int run, Random random)>& make);
  // From `lowest` to `highest`, and both occur.
  Value ids(int64_t count, int32_t lowest, int32_t highest);
  Value slice(Value tensor, int64_t first, const Shape& shape);

  // Stores `value` in a tensor that is full of NaN before each run. The first result is the one to differentiate.
  void result(Value value, Scale scale = {});
  void set_seed(const Fill& fill) { seed_fill_ = fill; }
  void mark_frozen_base() { graph_.mark_frozen_base(); }
  void set_layer(int layer) { graph_.set_layer(layer); }

  // The rest is for those who run the graph.

  // Gradients start from random values, and each run adds to them.
  void add_gradients(Recompute recompute);
  void write_inputs(int run);

  const Graph& graph() const { return graph_; }
  const std::vector<Watched>& watched() const { return watched_; }
  const std::vector<Trainable>& trainables() const { return trainables_; }
  Value loss() const { return loss_; }
  Value seed() const { return seed_; }

 private:
  struct Input {
    Tensor tensor;
    std::array<HostTensor, kRuns> contents;
  };

  Random next_random() { return random_.stream(streams_++); }
  std::vector<float> draw(const Shape& shape, const Fill& fill);
  Value refilled(const Tensor& tensor, const Fill& fill);
  Tensor allocate_with_margin(const Shape& shape, float margin);
  Tensor allocate_watched(std::string_view role, int64_t number, const Shape& shape, Scale scale);

  Backend& backend_;
  Random random_;
  uint64_t streams_ = 0;
  Graph graph_;
  std::vector<Input> inputs_;
  std::vector<Watched> watched_;
  std::vector<Trainable> trainables_;
  int64_t state_count_ = 0;
  int64_t result_count_ = 0;
  Fill seed_fill_ = normal();
  Value loss_;
  Value seed_;
};

}  // namespace treadle::cases
