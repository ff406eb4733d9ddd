// Every gradient against central differences of the float64 definitions.
#include <gtest/gtest.h>

#include <cmath>

#include "backends/reference/reference_backend.h"
#include "engine/random_graphs.h"
#include "ops/adamw.h"
#include "support/files.h"

namespace treadle::test {
namespace {

constexpr int kDirections = 2;
constexpr float kStep = 0x1p-13;
// Of the sum of the magnitudes of a slope's terms. It allows for the gradient and the steps being float32.
constexpr double kTolerance = 1e-6;
constexpr double kCancelled = 0.01;  // Parts of a gradient that cancel still leave their rounding behind.
constexpr double kNoise = 1e-12;     // Of the loss's terms, from subtracting two float64 results.

class GradientCheck {
 public:
  explicit GradientCheck(const cases::Case& test)
      : test_(test), random_(Random(1).stream(test.name)), builder_(*backend_, random_) {
    test.build(builder_);
  }

  void check_every_parameter() {
    if (builder_.trainables().empty()) return;
    forward_ = builder_.graph();
    builder_.add_gradients(test_.recompute);
    builder_.write_inputs(0);
    for (const Trainable& each : builder_.trainables()) {
      backend_->write(tensor(each.gradient), std::vector<float>(each.gradient.type().size()));
    }
    backend_->compile(builder_.graph())->run();
    for (uint64_t index = 0; const Trainable& each : builder_.trainables()) {
      SCOPED_TRACE(test_.name + ", parameter " + std::to_string(index++));
      for (int direction = 0; direction < kDirections; ++direction)
        check(each, random_.stream(index).stream(direction));
    }
  }

 private:
  Tensor tensor(Value value) const { return *builder_.graph()[value.id].tensor; }

  std::vector<double> losses_at(Value parameter, const std::vector<float>& values) {
    backend_->write(tensor(parameter), values);
    return evaluate_exactly({&forward_, builder_.loss().id});
  }

  void check(const Trainable& trainable, Random direction) {
    const std::vector<float> middle = backend_->read(tensor(trainable.parameter));
    const std::vector<float> gradient = backend_->read(tensor(trainable.gradient));
    std::vector<float> above = middle;
    std::vector<float> below = middle;
    double predicted = 0;
    double allowed = 0;
    for (size_t i = 0; i < middle.size(); ++i) {
      const float step = kStep * direction.normal(i) * std::min(1.0F, 0.1F + std::abs(middle[i]));
      above[i] += step;
      below[i] -= step;
      const double distance = double{above[i]} - below[i];
      predicted += distance * gradient[i];
      allowed += kTolerance * test_.amplification * std::abs(distance) * (std::abs(gradient[i]) + kCancelled);
    }
    const std::vector<double> high = losses_at(trainable.parameter, above);
    const std::vector<double> low = losses_at(trainable.parameter, below);
    backend_->write(tensor(trainable.parameter), middle);

    const std::vector<float> seed = backend_->read(tensor(builder_.seed()));
    double measured = 0;
    for (size_t i = 0; i < seed.size(); ++i) {
      measured += seed[i] * (high[i] - low[i]);
      allowed += kNoise * std::abs(seed[i] * high[i]);
    }
    EXPECT_NEAR(predicted, measured, allowed);
  }

  std::unique_ptr<Backend> backend_ = make_reference_backend();
  cases::Case test_;
  Random random_;
  cases::Builder builder_;
  Graph forward_;
};

TEST(Gradients, MatchFiniteDifferencesInEveryCase) {
  for (const cases::Case& test : cases::matching("")) GradientCheck(test).check_every_parameter();
}

TEST(Gradients, MatchFiniteDifferencesInRandomGraphs) {
  for (const cases::Case& test : random_differentiable_graphs(200)) GradientCheck(test).check_every_parameter();
}

TEST(Gradients, AreRefusedByNameWhereAnOperationHasNone) {
  const auto backend = make_reference_backend();
  cases::Builder builder(*backend, Random(0));
  const Value x = builder.parameter({});
  builder.result(trace(AdamW{}, Values(8, x))[0]);
  EXPECT_THAT([&] { builder.add_gradients(Recompute::kNothing); }, FailsWith("adamw has no gradient"));
}

}  // namespace
}  // namespace treadle::test
