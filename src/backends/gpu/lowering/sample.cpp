// Many groups each sort a slice of a row. One group then finds where top-k, top-p and the draw cut the sorted slices.
#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& node, const Sample& /*op*/) {
  constexpr int64_t kSlice = 1024;  // As in sample.inc.
  const Ref logits = plan.value(node.inputs[0]);
  const Ref requests = plan.value(node.inputs[1]);
  const int64_t slices = ceil_div(logits.columns, kSlice);
  std::vector<Argument> sorting = {{"requests", requests},
                                   {"request_width", requests.columns},
                                   {"width", logits.columns},
                                   {"entries", plan.temporary(logits.rows, slices * kSlice, 8)},
                                   {"masses", plan.temporary(logits.rows, slices * kSlice)}};
  std::vector<Argument> drawing = sorting;
  sorting.emplace_back("logits", logits);
  drawing.emplace_back("tokens", plan.value(node.outputs[0]));
  plan.launch("sample_sort", logits.rows * slices, sorting);
  plan.launch("sample_draw", logits.rows, drawing);
}

}  // namespace treadle::gpu
