#include "engine/random_graphs.h"

#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/rms_norm.h"

namespace treadle::test {
namespace {

constexpr int64_t kSide = 4;
constexpr int kSteps = 24;

class Generator {
 public:
  Generator(cases::Builder& builder, int seed) : builder_(builder), random_(seed) {}

  void build_with_effects() {
    const Value memory = builder_.state({4 * kSide * kSide}, cases::normal(0.5));
    Values destinations = {builder_.state({kSide, kSide})};
    for (int i = 0; i < 5; ++i) destinations.push_back(builder_.slice(memory, below(7) * 2 * kSide, {kSide, kSide}));
    matrices_ = destinations;
    row_ = builder_.slice(memory, below(16) * kSide, {kSide});
    number_ = builder_.slice(memory, below(64), {});
    for (int step = 0; step < kSteps; ++step) {
      below(3) == 0 ? write(destinations[below(std::ssize(destinations))]) : matrices_.push_back(compute());
    }
    builder_.result(matrices_.back(), {.at_least = 1});  // A value may meet its own rounded copy, and cancel.
  }

  void build_differentiable() {
    for (int i = 0; i < 3; ++i) matrices_.push_back(builder_.parameter({kSide, kSide}, cases::normal(0.5)));
    row_ = builder_.parameter({kSide}, cases::normal(0.5));
    number_ = builder_.parameter({}, cases::normal(0.5));
    for (int step = 0; step < kSteps; ++step) {
      builder_.set_layer(step / 6 - 1);
      matrices_.push_back(compute());
    }
    builder_.result(matrices_.back());
  }

 private:
  int64_t below(int64_t bound) { return static_cast<int64_t>(random_.below(bound, draws_++)); }

  // Often the newest, so that chains form.
  Value matrix() { return below(2) == 0 ? matrices_.back() : matrices_[below(std::ssize(matrices_))]; }
  Value operand() { return below(3) > 0 ? matrix() : below(2) == 0 ? row_ : number_; }

  Value compute() {
    const Value a = matrix();
    switch (below(8)) {
      case 0:
        return a * operand();
      case 1:
        return operand() - a;
      case 2:
        return sigmoid(a);
      case 3:
        return rms_norm(a, row_, 1);
      case 4:
      case 5:
        return a + operand();
      default:
        return matmul(a, matrix(), {below(2) == 0, below(2) == 0, 0.25});
    }
  }

  void write(Value destination) {
    Value value = matrix();
    // An output may be an input, but may not overlap one.
    if (value.id != destination.id && builder_.graph().alias(value.id, destination.id)) value = value * 0.5F;
    if (below(8) == 0) {
      fill(destination, 0.25);
    } else if (below(2) == 0) {
      store(destination, value);
    } else {
      accumulate(destination, value);
    }
  }

  cases::Builder& builder_;
  Random random_;
  uint64_t draws_ = 0;
  Values matrices_;
  Value row_;
  Value number_;
};

cases::Table generate(const std::string& kind, int count, void (Generator::*build)()) {
  cases::Table table;
  for (int seed = 0; seed < count; ++seed) {
    table.push_back({kind + "/" + std::to_string(seed),
                     [=](cases::Builder& builder) { (Generator(builder, seed).*build)(); }, kSteps});
  }
  return table;
}

}  // namespace

cases::Table random_graphs_with_effects(int count) {
  return generate("effects", count, &Generator::build_with_effects);
}

cases::Table random_differentiable_graphs(int count) {
  return generate("differentiable", count, &Generator::build_differentiable);
}

}  // namespace treadle::test
