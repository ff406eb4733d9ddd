#include "ops/grouped_linear.h"

namespace treadle {
namespace {

Values grouped_linear(const Assignment& assignment, const Values& xs, const Values& stacks, bool to_tokens,
                      bool transposed) {
  Values inputs = {assignment.starts, assignment.tokens, assignment.rows};
  inputs.insert(inputs.end(), stacks.begin(), stacks.end());
  inputs.insert(inputs.end(), xs.begin(), xs.end());
  return trace(GroupedLinear{stacks.size(), to_tokens, transposed}, inputs);
}

// Calls visit(expert, row, token). `inputs` begins with an assignment's starts and tokens.
template <class Visit>
void for_each_assigned_row(Inputs inputs, Visit visit) {
  for (int64_t expert = 0, row = 0; expert + 1 < inputs[0].size(); ++expert) {
    for (; row < static_cast<int64_t>(inputs[0].data[expert + 1]); ++row) {
      visit(expert, row, static_cast<int64_t>(inputs[1].data[row]));
    }
  }
}

}  // namespace

Types GroupedLinear::infer(const Types& inputs) const {
  const int64_t tokens = inputs[2].rows();
  const int64_t rows = inputs[2].size();
  const Shape& stack = inputs[kFirstStack].shape;
  require(stack.size() == 3 && inputs[kFirstStack].size() > 0, "{}: a stack is {}, expected [experts, out, in]", kName,
          format_as(inputs[kFirstStack]));
  require_type(kName, "the starts", inputs[0], i32({stack[0] + 1}));
  require_type(kName, "the rows' tokens", inputs[1], i32({rows}));
  for (size_t i = 0; i < stacks; ++i) {
    require_type(kName, "a stack", inputs[kFirstStack + i], f32(stack));
    require_type(kName, "x", inputs[input_of(i)], f32({to_tokens ? rows : tokens, stack[transposed ? 1 : 2]}));
  }
  Types outputs(to_tokens ? 1 : stacks, f32({to_tokens ? tokens : rows, stack[transposed ? 2 : 1]}));
  return outputs;
}

void GroupedLinear::reference(Inputs inputs, Outputs outputs) const {
  for (size_t i = 0; i < stacks; ++i) {
    const Matrix<const double> x = inputs[input_of(i)];
    const Matrix<double> y = outputs[output_of(i)];
    const int64_t out = transposed ? x.columns : y.columns;
    for_each_assigned_row(inputs, [&](int64_t expert, int64_t row, int64_t token) {
      const Matrix<const double> matrix = inputs[kFirstStack + i].row_block(expert * out, out);
      for (int64_t n = 0; n < y.columns; ++n) {
        for (int64_t k = 0; k < x.columns; ++k) {
          y(to_tokens ? token : row, n) += x(to_tokens ? row : token, k) * (transposed ? matrix(k, n) : matrix(n, k));
        }
      }
    });
  }
}

Values GroupedLinear::backward(const Backward& node) const {
  const Assignment assignment{node.inputs[0], node.inputs[1], node.inputs[2]};
  Values gradients(node.inputs.size());
  Values used_stacks;
  Values dys;
  for (size_t i = 0; i < stacks; ++i) {
    const Value x = node.inputs[input_of(i)];
    const Value dy = node.output_gradients[output_of(i)];
    if (!dy) continue;
    used_stacks.push_back(node.inputs[kFirstStack + i]);
    if (!to_tokens || dys.empty()) dys.push_back(dy);
    gradients[kFirstStack + i] =
        trace(StackGradient{.a_by_token = to_tokens != transposed},
              {assignment.starts, assignment.tokens, transposed ? x : dy, transposed ? dy : x})[0];
  }
  const Values dxs = grouped_linear(assignment, dys, used_stacks, !to_tokens, !transposed);
  for (size_t i = 0; i < dxs.size(); ++i) gradients[input_of(i)] = dxs[i];
  return gradients;
}

Types StackGradient::infer(const Types& inputs) {
  return {f32({inputs[0].size() - 1, inputs[2].columns(), inputs[3].columns()})};
}

void StackGradient::reference(Inputs inputs, Outputs outputs) const {
  const Matrix<const double> a = inputs[2];
  const Matrix<const double> b = inputs[3];
  for_each_assigned_row(inputs, [&](int64_t expert, int64_t row, int64_t token) {
    for (int64_t m = 0; m < a.columns; ++m) {
      for (int64_t n = 0; n < b.columns; ++n) {
        outputs[0](expert * a.columns + m, n) += a(a_by_token ? token : row, m) * b(a_by_token ? row : token, n);
      }
    }
  });
}

Values linear_to_rows(const Assignment& assignment, Value x, const Values& stacks) {
  return grouped_linear(assignment, {x}, stacks, false, false);
}

Value linear_to_tokens(const Assignment& assignment, Value x, Value stack) {
  return grouped_linear(assignment, {x}, {stack}, true, false)[0];
}

}  // namespace treadle
