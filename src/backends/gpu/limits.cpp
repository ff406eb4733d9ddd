#include "backends/gpu/limits.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/stopwatch.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/sum.h"

namespace treadle::gpu {
namespace {

constexpr int kRepeats = 4;  // In one program, so that starting it and waiting for it count for little.

// `trace` adds the work for a `side` to a graph, and returns its amount. Doubling the side makes at most eight times
// the work, so the last size takes a fraction of a second even on an emulated GPU.
double best_rate(Backend& backend, int64_t largest_side, const std::function<double(Graph&, int64_t side)>& trace) {
  constexpr int64_t kFirstSide = 32;
  constexpr double kLongEnough = 0.01;  // Seconds in one run.
  constexpr double kLastSeconds = 0.1;  // An idle GPU takes tens of milliseconds to raise its clocks.
  for (int64_t side = kFirstSide;; side *= 2) {
    Graph graph;
    const double amount = trace(graph, side);
    const std::unique_ptr<Program> program = backend.compile(std::move(graph));
    const auto run = [&] {
      const Stopwatch stopwatch;
      program->run();
      backend.finish();
      return stopwatch.seconds();
    };
    run();  // It allocates, and may compile kernels.
    const double seconds = run();
    if (seconds < kLongEnough && 2 * side <= largest_side) continue;
    double best = amount / seconds;
    for (const Stopwatch spent; seconds + spent.seconds() < kLastSeconds;) best = std::max(best, amount / run());
    return best;
  }
}

// The side of a square of floats that takes at most `share` of the free memory.
int64_t side_within(const Backend& backend, double share) {
  const double bytes = std::min(share * static_cast<double>(backend.available_bytes()),
                                static_cast<double>(backend.largest_tensor_bytes()));
  return static_cast<int64_t>(std::sqrt(bytes / sizeof(float)));
}

}  // namespace

double time_products(Backend& backend) {
  constexpr int64_t kLargestSide = 4096;
  return best_rate(backend, std::min(kLargestSide, side_within(backend, 1.0 / 64)), [&](Graph& graph, int64_t side) {
    const Value zeros = graph.tensor(backend.allocate(f32({side, side})));
    const Value product = graph.tensor(backend.allocate(f32({side, side})));
    // As temporaries they are rounded once for all the products.
    const Value left = zeros + 0.3F;
    const Value right = zeros + 0.7F;
    for (int repeat = 0; repeat < kRepeats; ++repeat) store(product, linear(left, right));
    return 2.0 * kRepeats * static_cast<double>(side * side * side);
  });
}

double time_reading(Backend& backend) {
  constexpr int64_t kLargestSide = 16384;  // A gibibyte, far beyond any cache.
  return best_rate(backend, std::min(kLargestSide, side_within(backend, 0.25)), [&](Graph& graph, int64_t side) {
    const Value numbers = graph.tensor(backend.allocate(f32({side * side})));
    const Value total = graph.tensor(backend.allocate(f32({})));
    for (int repeat = 0; repeat < kRepeats; ++repeat) store(total, sum_of_squares(numbers));
    return static_cast<double>(kRepeats * numbers.type().bytes());
  });
}

}  // namespace treadle::gpu
