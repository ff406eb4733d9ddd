// Operations that work along rows or down columns: norms, rotations and sums.
#include <fmt/ranges.h>

#include <cmath>

#include "backends/selftest/table.h"
#include "ops/pointwise.h"
#include "ops/rms_norm.h"
#include "ops/rope.h"
#include "ops/sum.h"

namespace treadle::cases {
namespace {

void add_norms(Table& table) {
  for (const Shape& shape :
       {Shape{5, 1}, Shape{1, 7}, Shape{13, 64}, Shape{300, 33}, Shape{3, 1025}, Shape{19, 4104}}) {
    table.push_back({fmt::format("rms_norm/{}", fmt::join(shape, "x")), [shape](Builder& builder) {
                       const Value x = builder.parameter(shape);
                       builder.result(rms_norm(x, builder.parameter({shape[1]}), 0.1));
                     }});
  }
  for (const Shape& shape : {Shape{13, 35}, Shape{3, 4104}}) {
    table.push_back({fmt::format("rms_norm/residual/{}", fmt::join(shape, "x")), [shape](Builder& builder) {
                       const Value x = tanh(builder.parameter(shape));
                       builder.result(x + rms_norm(x, builder.parameter({shape[1]}), 0.1));
                     }});
  }
  for (const DType dtype : kConstantTypes) {
    table.push_back({fmt::format("rms_norm/{}_gain", format_as(dtype)), [dtype](Builder& builder) {
                       const Value x = builder.parameter({7, 35});
                       builder.result(rms_norm(x, builder.constant({35}, dtype), 1e-5));
                     }});
  }
  table.push_back({"rms_norm/magnitudes", [](Builder& builder) {
                     const Value x = builder.input({8, 35}, [](int64_t row, float draw) {
                       return draw * std::array{0.0F, 1e-12F, 1e-3F, 1e12F}[row % 4];
                     });
                     builder.result(rms_norm(x, builder.parameter({35}), 1e-5), {.by_row = true});
                   }});
}

struct Rotation {
  int64_t heads;
  int64_t head_dim;
  int64_t pairs;
  int32_t last_position = 200;
};

void add_rotations(Table& table) {
  constexpr int64_t kTokens = 49;
  for (const Rotation r : {Rotation{1, 2, 1}, Rotation{3, 6, 3}, Rotation{2, 48, 24}, Rotation{3, 64, 32},
                           Rotation{2, 7, 1}, Rotation{2, 80, 24}, Rotation{2, 48, 24, 1'000'000}}) {
    const auto build = [r](Builder& builder) {
      const Fill spread = [](int64_t, float draw) { return std::exp(-4 * std::abs(draw)); };
      const Value positions = builder.ids(kTokens, 0, r.last_position);
      const Value turns = rope_turns(positions, builder.constant({r.pairs}, DType::kF32, spread), 1.25);
      builder.result(rope(builder.parameter({kTokens, r.heads * r.head_dim}), turns, r.head_dim));
      builder.result(turns);
    };
    table.push_back({fmt::format("rope/{}x{}/{}pairs/to{}", r.heads, r.head_dim, r.pairs, r.last_position), build});
  }
}

// The mean keeps a sum from cancelling.
void add_sums(Table& table) {
  for (const Shape& shape : {Shape{1, 1}, Shape{1, 7}, Shape{100, 1}, Shape{13, 130}, Shape{2100, 33}}) {
    for (const bool squares : {false, true}) {
      for (const bool columns : {false, true}) {
        const Sum form{columns ? Shape{shape[1]} : Shape{}, squares};
        const std::string name =
            fmt::format("sum/{}{}/{}", columns ? "columns" : "all", squares ? "_squared" : "", fmt::join(shape, "x"));
        table.push_back({name, [=](Builder& builder) {
                           builder.result(trace(form, {builder.parameter(shape, normal(1, 0.5))})[0]);
                         }});
      }
    }
  }
}

}  // namespace

void add_row_cases(Table& table) {
  add_norms(table);
  add_rotations(table);
  add_sums(table);
}

}  // namespace treadle::cases
