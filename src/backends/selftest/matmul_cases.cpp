#include <fmt/format.h>

#include <cmath>

#include "backends/selftest/table.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"

namespace treadle::cases {
namespace {

struct Product {
  int64_t m;
  int64_t n;
  int64_t k;
  MatMul form;

  Shape a() const { return form.transpose_a ? Shape{k, m} : Shape{m, k}; }
  Shape b() const { return form.transpose_b ? Shape{n, k} : Shape{k, n}; }

  // Such as "matmul/plain/nt/13x65x33", for m, n and k, where "t" is a transposed operand.
  std::string name(std::string_view kind) const {
    return fmt::format("matmul/{}/{}{}/{}x{}x{}", kind, form.transpose_a ? 't' : 'n', form.transpose_b ? 't' : 'n', m,
                       n, k);
  }
};

// `sizes` are m, n and k.
std::vector<Product> in_every_layout(std::initializer_list<std::array<int64_t, 3>> sizes) {
  std::vector<Product> products;
  for (const auto& [m, n, k] : sizes) {
    for (const bool transpose_a : {false, true}) {
      for (const bool transpose_b : {false, true}) products.push_back({m, n, k, {transpose_a, transpose_b}});
    }
  }
  return products;
}

// The gradients' products have the same sizes in other roles, so each size is also tried as each dimension.
void add_sizes(Table& table) {
  for (const Product& p : in_every_layout({{1, 300, 33},
                                           {1, 17, 1025},
                                           {2, 130, 7},
                                           {3, 7, 2100},
                                           {4, 17, 513},
                                           {5, 33, 1025},
                                           {6, 64, 32},
                                           {7, 65, 1},
                                           {13, 1, 65},
                                           {13, 33, 2100},
                                           {49, 300, 19},
                                           {100, 130, 67}})) {
    table.push_back({p.name("plain"), [p](Builder& builder) {
                       const Value a = builder.parameter(p.a());
                       builder.result(matmul(a, builder.parameter(p.b()), p.form));
                     }});
  }
}

// The deep product takes several passes over the result, of which only one may add the addend.
void add_epilogues(Table& table) {
  for (Product p : in_every_layout({{13, 65, 9}, {2, 17, 1025}})) {
    p.form.scale = -2 / std::sqrt(static_cast<float>(p.k));
    p.form.addend_scale = 0.75;
    for (const bool row : {false, true}) {
      table.push_back({p.name(row ? "row_addend" : "addend"), [p, row](Builder& builder) {
                         const Value a = builder.parameter(p.a());
                         const Value b = builder.parameter(p.b());
                         const Value addend = builder.parameter(row ? Shape{p.n} : Shape{p.m, p.n});
                         builder.result(trace(p.form, {a, b, addend})[0]);
                       }});
    }
    table.push_back({p.name("accumulate"), [p](Builder& builder) {
                       const Value a = builder.input(p.a());
                       const Value product = matmul(a, builder.input(p.b()), p.form);
                       accumulate(builder.state({p.m, p.n}), product);
                     }});
  }
}

// Large enough for a vendor's library. The first product's result is only a step, so it may be kept in 16 bits.
void add_large_products(Table& table) {
  for (Product p : in_every_layout({{392, 208, 216}})) {
    p.form.scale = 1 / std::sqrt(static_cast<float>(p.k));
    table.push_back({p.name("large"), [p](Builder& builder) {
                       const Value a = builder.input(p.a());
                       const Value b = builder.input(p.b());
                       builder.set_layer(0);
                       if (p.form.transpose_a) return accumulate(builder.state({p.m, p.n}), matmul(a, b, p.form));
                       builder.result(
                           sigmoid(matmul(a, b, p.form) + matmul(a, builder.constant(p.b(), DType::kF16), p.form)));
                       builder.result(matmul(a, b, p.form) + builder.input({p.n}));
                     }});
  }
}

// Logits near 100, from operands that no precision rounds, keep their fractions on the way to a formula.
void add_large_logits(Table& table) {
  const auto build = [](Builder& builder) {
    const Value x = builder.input({13, 16}, on_grid(0.25, 0.25, 2.5));
    builder.result(sigmoid(linear(x, builder.input({24, 16}, on_grid(0.25, 0.25, 2.5))) + -100.0F));
  };
  table.push_back({"matmul/logits_near_100", build, 2});
}

void add_constants(Table& table, DType dtype) {
  const auto kind = [&](std::string_view operand) { return fmt::format("{}_{}", format_as(dtype), operand); };
  for (const Product& p : in_every_layout({{1, 130, 33}, {3, 17, 1025}, {8, 24, 64}, {49, 65, 7}})) {
    if (p.form.transpose_a) continue;
    table.push_back({p.name(kind("b")), [p, dtype](Builder& builder) {
                       const Value a = builder.parameter(p.a());
                       builder.result(matmul(a, builder.constant(p.b(), dtype), p.form));
                     }});
  }
  for (const Product& p : in_every_layout({{7, 33, 13}})) {
    table.push_back({p.name(kind("a_and_bias")), [p, dtype](Builder& builder) {
                       const Value a = builder.constant(p.a(), dtype);
                       const Value product = matmul(a, builder.parameter(p.b()), p.form);
                       builder.result(product + builder.constant({p.n}, dtype));
                     }});
  }
}

// A backend may pack an operand once for several products, but must not outlast a write to it.
void add_shared_operands(Table& table) {
  table.push_back({"matmul/shared/a", [](Builder& builder) {
                     const Value x = builder.parameter({49, 35});
                     const Value first = linear(x, builder.parameter({33, 35}));
                     const Value second = linear(x, builder.parameter({33, 35}));
                     builder.result(first + second + matmul(x, builder.parameter({35, 33})));
                     builder.result(matmul(x, builder.input({49, 17}), {.transpose_a = true}));
                   }});
  table.push_back({"matmul/shared/b", [](Builder& builder) {
                     const Value weight = builder.constant({33, 65}, DType::kBF16);
                     builder.result(linear(builder.parameter({13, 65}), weight));
                     builder.result(linear(builder.input({1, 65}), weight));
                     builder.result(matmul(builder.input({5, 33}), weight));
                   }});
  table.push_back({"matmul/shared/rewritten", [](Builder& builder) {
                     const Value x = builder.state({13, 33});
                     const Value weight = builder.state({17, 33});
                     builder.result(linear(x, weight));
                     store(x, x + 1);
                     builder.result(linear(x, weight));
                     fill(builder.slice(weight, 40, {100}), 2);
                     builder.result(linear(x, weight));
                   }});
  for (const Product& p : in_every_layout({{33, 33, 33}})) {
    table.push_back({p.name("itself"), [p](Builder& builder) {
                       const Value a = builder.parameter(p.a());
                       builder.result(trace(p.form, {a, a, a})[0]);
                     }});
  }
}

// Rounding to integers takes a scale from the data, and no row may suffer for another's.
void add_unusual_values(Table& table) {
  const auto add = [&](std::string_view kind, const Fill& rows, const Fill& columns) {
    for (const int64_t k : {35, 1025}) {
      const Product p{7, 33, k, {.transpose_b = true}};
      table.push_back({p.name(kind), [=](Builder& builder) {
                         const Value a = builder.input(p.a(), rows);
                         builder.result(linear(a, builder.input(p.b(), columns)), {.by_row = true});
                         builder.result(linear(a, builder.constant(p.b(), DType::kF32, columns)), {.by_row = true});
                       }});
    }
  };
  const Fill zero_rows = [](int64_t row, float draw) { return row % 3 == 1 ? 0 : draw; };
  const Fill magnitudes = [](int64_t row, float draw) { return draw * std::array{1e-12F, 1.0F, 1e12F}[row % 3]; };
  const Fill some_nan = [](int64_t row, float draw) { return row % 5 == 2 && draw > 1 ? NAN : draw; };
  add("zero_rows", zero_rows, zero_rows);
  add("magnitudes", magnitudes, normal());
  add("weight_magnitudes", normal(), magnitudes);
  add("nan", some_nan, some_nan);
  add("parallel_rows", normal(0.01, 1), normal(0.01, -1));  // The largest sums that operands of a given norm can have.
}

}  // namespace

void add_matmul_cases(Table& table) {
  add_sizes(table);
  add_epilogues(table);
  add_large_products(table);
  add_large_logits(table);
  for (const DType dtype : kConstantTypes) add_constants(table, dtype);
  add_shared_operands(table);
  add_unusual_values(table);
}

}  // namespace treadle::cases
