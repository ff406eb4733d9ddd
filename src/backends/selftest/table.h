// The one table of cases that every backend must pass. Sizes lie on both sides of the borders of vectors, tiles, blocks
// and pages, where kernels go wrong.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/selftest/builder.h"

namespace treadle::cases {

struct Case {
  std::string name;  // Also the seed of its data.
  std::function<void(Builder&)> build;
  double amplification = 1;  // How many times larger its rounding errors are than those of one well-scaled operation.
  Recompute recompute = Recompute::kNothing;
  double prefill_rounding =
      1;  // Above 1 for prefill over an f16 cache: how much coarser than float32 the CPU's may be.
};

using Table = std::vector<Case>;

// The cases whose names contain `filter`. Finding none is an error.
Table matching(std::string_view filter);

void add_matmul_cases(Table& table);
void add_attention_cases(Table& table);
void add_recurrent_cases(Table& table);
void add_expert_cases(Table& table);
void add_quantized_cases(Table& table);
void add_vocabulary_cases(Table& table);
void add_sample_cases(Table& table);
void add_row_cases(Table& table);
void add_element_cases(Table& table);
void add_transformer_cases(Table& table);

inline constexpr std::array kConstantTypes = {DType::kF32, DType::kBF16, DType::kF16};

}  // namespace treadle::cases
