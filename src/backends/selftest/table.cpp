#include "backends/selftest/table.h"

namespace treadle::cases {

Table matching(std::string_view filter) {
  Table table;
  add_element_cases(table);
  add_row_cases(table);
  add_matmul_cases(table);
  add_attention_cases(table);
  add_recurrent_cases(table);
  add_expert_cases(table);
  add_quantized_cases(table);
  add_vocabulary_cases(table);
  add_sample_cases(table);
  add_transformer_cases(table);
  std::erase_if(table, [&](const Case& test) { return !test.name.contains(filter); });
  require(!table.empty(), "no case has \"{}\" in its name; try an operation, such as matmul", filter);
  return table;
}

}  // namespace treadle::cases
