#include "ops/columns.h"

#include <numeric>

namespace treadle {

Types MoveColumns::infer(const Types& inputs) const {
  const int64_t rows = inputs[0].rows();
  for (const TensorType& input : inputs) require_type(kName, "an input", input, f32({rows, input.columns()}));
  for (const Run& run : runs) {
    require(run.from.column + run.count <= inputs.at(run.from.matrix).columns() &&
                run.to.column + run.count <= widths.at(run.to.matrix),
            "move_columns: a run passes the end of a row");
  }
  Types types;
  for (const int64_t width : widths) types.push_back(f32({rows, width}));
  return types;
}

void MoveColumns::reference(Inputs inputs, Outputs outputs) const {
  for (int64_t row = 0; row < inputs[0].rows; ++row) {
    for (const auto& [from, to, count] : runs) {
      for (int64_t i = 0; i < count; ++i) {
        outputs[to.matrix](row, to.column + i) += inputs[from.matrix](row, from.column + i);
      }
    }
  }
}

Values MoveColumns::backward(const Backward& node) const {
  MoveColumns back;
  for (const Value& input : node.inputs) back.widths.push_back(input.columns());
  Values gradients;
  std::vector<size_t> index_of;
  for (const Value& gradient : node.output_gradients) {
    index_of.push_back(gradients.size());
    if (gradient) gradients.push_back(gradient);
  }
  for (const auto& [from, to, count] : runs) {
    if (node.output_gradients[to.matrix]) back.runs.push_back({{index_of[to.matrix], to.column}, from, count});
  }
  return trace(back, gradients);
}

Values split_heads(Value x, const std::vector<int64_t>& widths) {
  const int64_t head_dim = std::accumulate(widths.begin(), widths.end(), int64_t{0});
  require(x.columns() % head_dim == 0, "move_columns: heads of {} do not divide a row of {}", head_dim, x.columns());
  MoveColumns op{std::vector<int64_t>(widths.size())};
  for (int64_t column = 0; column < x.columns();) {
    for (size_t part = 0; part < widths.size(); ++part) {
      op.runs.push_back({{0, column}, {part, op.widths[part]}, widths[part]});
      column += widths[part];
      op.widths[part] += widths[part];
    }
  }
  return trace(op, {x});
}

Value join_heads(const Values& parts, int64_t heads) {
  MoveColumns op{{0}};
  for (int64_t head = 0; head < heads; ++head) {
    for (size_t part = 0; part < parts.size(); ++part) {
      const int64_t count = parts[part].columns() / heads;
      op.runs.push_back({{part, head * count}, {0, op.widths[0]}, count});
      op.widths[0] += count;
    }
  }
  return trace(op, parts)[0];
}

Value repeat_heads(Value x, int64_t head_dim, int64_t times) {
  if (times == 1) return x;
  MoveColumns op{{x.columns() * times}};
  for (int64_t head = 0; head * head_dim < op.widths[0]; ++head) {
    op.runs.push_back({{0, head / times * head_dim}, {0, head * head_dim}, head_dim});
  }
  return trace(op, {x})[0];
}

}  // namespace treadle
