#include "ops/scan.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"

namespace treadle {
namespace {

using State = std::vector<double>;  // [key_dim, value_dim]

// One head of one token, among the inputs or their gradients.
template <class T>
struct HeadRow {
  // `operands` start with v.
  HeadRow(const Scan& form, std::span<const Matrix<T>> operands, int64_t token, int64_t head) {
    const auto at = [&](Scan::Input input) {
      const Matrix<T> all = operands[input - Scan::kV];
      return std::span(all.row(token) + head * (all.columns / form.heads), all.columns / form.heads);
    };
    v = at(Scan::kV);
    q = at(Scan::kQ);
    k = at(Scan::kK);
    g = at(Scan::kG);
    a = at(Scan::kA);
    b = at(form.has_b ? Scan::kB : Scan::kK);
  }

  std::span<T> v, q, k, g, a, b;
};

// Sᵀ x
std::vector<double> read_state(const State& state, std::span<const double> x) {
  std::vector<double> result(state.size() / x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    for (size_t j = 0; j < result.size(); ++j) result[j] += x[i] * state[i * result.size() + j];
  }
  return result;
}

State advanced(State state, const HeadRow<const double>& row) {
  const std::vector<double> u = read_state(state, row.a);
  for (size_t i = 0; i < row.k.size(); ++i) {
    const double decay = std::exp(row.g[i]);
    double* line = &state[i * u.size()];
    for (size_t j = 0; j < u.size(); ++j) line[j] = decay * line[j] + row.b[i] * u[j] + row.k[i] * row.v[j];
  }
  return state;
}

int64_t head_state_size(const Scan& form, Inputs inputs) {
  return inputs[Scan::kK].columns / form.heads * (inputs[Scan::kV].columns / form.heads);
}

State start_of(const Scan& form, Inputs inputs, int64_t head) {
  const int64_t size = head_state_size(form, inputs);
  State state(size);
  if (form.has_start) std::copy_n(inputs[form.operand_count()].data + head * size, size, state.begin());
  return state;
}

// `delta` is the gradient of the state after the token from later tokens, and becomes that of the state before it.
void step_back(const State& before, const HeadRow<const double>& row, const double* dout, State& delta,
               const HeadRow<double>& gradient) {
  const State after = advanced(before, row);
  const size_t width = row.v.size();
  for (size_t n = 0; n < delta.size(); ++n) delta[n] += row.q[n / width] * dout[n % width];
  const std::vector<double> u = read_state(before, row.a);
  const std::vector<double> z = read_state(delta, row.b);
  for (size_t i = 0; i < row.k.size(); ++i) {
    const double decay = std::exp(row.g[i]);
    for (size_t j = 0, n = i * width; j < width; ++j, ++n) {
      gradient.q[i] += after[n] * dout[j];
      gradient.k[i] += delta[n] * row.v[j];
      gradient.v[j] += delta[n] * row.k[i];
      gradient.b[i] += delta[n] * u[j];
      gradient.a[i] += before[n] * z[j];
      gradient.g[i] += decay * delta[n] * before[n];
      delta[n] = decay * delta[n] + row.a[i] * z[j];
    }
  }
}

}  // namespace

Types Scan::infer(const Types& inputs) const {
  const TensorType& v = inputs[kV];
  const TensorType& q = inputs[kQ];
  require_type(kName, "sequences", inputs[kSequences], sequence_table_type(inputs[kSequences].rows()));
  require_matrix(kName, "v", v);
  require(heads > 0 && q.columns() % heads == 0 && v.columns() % heads == 0,
          "scan: {} heads do not divide the widths {} and {}", heads, q.columns(), v.columns());
  for (size_t i = kQ; i < operand_count(); ++i) require_type(kName, "a key", inputs[i], f32({v.rows(), q.columns()}));
  const int64_t state_size = q.columns() / heads * v.columns();
  if (has_start) {
    require_type(kName, "the start", inputs[operand_count()], f32({heads, q.columns() / heads, v.columns() / heads}));
  }
  if (inputs.size() == input_count()) return {f32(v.shape), f32({ceil_div(v.rows(), kScanChunk), state_size})};
  require_type(kName, "the state", inputs.back(), f32({inputs.back().rows(), state_size}));
  return {f32(v.shape), inputs.back()};
}

void Scan::reference(Inputs inputs, Outputs outputs) const {
  const bool stateful = inputs.size() > input_count();
  const int64_t size = head_state_size(*this, inputs);
  if (stateful) std::copy_n(inputs.back().data, inputs.back().size(), outputs[1].data);
  for (const Sequence& sequence : read_sequences(inputs[kSequences])) {
    for (int64_t head = 0; head < heads; ++head) {
      State state = start_of(*this, inputs, head);
      if (stateful && sequence.position > 0) std::copy_n(&outputs[1](sequence.slot, head * size), size, state.begin());
      for (int64_t token = sequence.start; token < sequence.end(); ++token) {
        if (!stateful && token > sequence.start && (token - sequence.start) % kScanChunk == 0) {
          std::ranges::copy(state, &outputs[1](token / kScanChunk, head * size));
        }
        const HeadRow<const double> row(*this, inputs.subspan(kV), token, head);
        state = advanced(std::move(state), row);
        std::ranges::copy(read_state(state, row.q), &outputs[0](token, head * std::ssize(row.v)));
      }
      if (stateful) std::ranges::copy(state, &outputs[1](sequence.slot, head * size));
    }
  }
}

Values Scan::backward(const Backward& node) const {
  require(node.inputs.size() == input_count() && !node.output_gradients[1],
          "scan: a state and the checkpoints have no gradient");
  Values inputs = node.inputs;
  inputs.insert(inputs.end(), {node.outputs[1], node.output_gradients[0]});
  Values gradients = trace(ScanGradient{*this}, inputs);
  gradients.insert(gradients.begin(), Value{});
  return gradients;
}

Types ScanGradient::infer(const Types& inputs) const {
  Types types;
  for (size_t i = Scan::kV; i < forward.input_count(); ++i) types.push_back(f32(inputs[i].shape));
  return types;
}

void ScanGradient::reference(Inputs inputs, Outputs outputs) const {
  const int64_t size = head_state_size(forward, inputs);
  const Matrix<const double> checkpoints = inputs[forward.input_count()];
  for (const Sequence& sequence : read_sequences(inputs[Scan::kSequences])) {
    for (int64_t head = 0; head < forward.heads; ++head) {
      const auto row = [&](int64_t token) { return HeadRow<const double>(forward, inputs.subspan(1), token, head); };
      State delta(size);
      for (int64_t chunk = ceil_div(sequence.length, kScanChunk); chunk-- > 0;) {
        const int64_t first = sequence.start + chunk * kScanChunk;
        const int64_t count = std::min(kScanChunk, sequence.end() - first);
        std::vector<State> before(1, start_of(forward, inputs, head));
        if (chunk > 0) std::copy_n(&checkpoints(first / kScanChunk, head * size), size, before[0].begin());
        for (int64_t t = 1; t < count; ++t) before.push_back(advanced(before.back(), row(first + t - 1)));
        for (int64_t t = count; t-- > 0;) {
          const double* dout = &inputs.back()(first + t, head * (inputs.back().columns / forward.heads));
          step_back(before[t], row(first + t), dout, delta, {forward, outputs, first + t, head});
        }
      }
      for (int64_t i = 0; forward.has_start && i < size; ++i) outputs.back().data[head * size + i] += delta[i];
    }
  }
}

Value scan(int64_t heads, const ScanOperands& operands, Value sequences, Value state) {
  Values inputs = {sequences, operands.v, operands.q, operands.k, operands.g, operands.a};
  if (operands.b) inputs.push_back(operands.b);
  if (operands.start) inputs.push_back(operands.start);
  return sequences.graph->add_with_state(Scan{heads, bool(operands.b), bool(operands.start)}, inputs, state)[0];
}

}  // namespace treadle
