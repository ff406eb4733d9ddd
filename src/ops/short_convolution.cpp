#include "ops/short_convolution.h"

#include <algorithm>

#include "ops/pointwise.h"

namespace treadle {

Types ShortConvolution::infer(const Types& inputs) const {
  require_matrix(kName, "x", inputs[0]);
  const int64_t width = inputs[0].columns();
  const int64_t length = inputs[1].rows();
  require_type(kName, "taps", inputs[1], f32({length, width}));
  require_type(kName, "sequences", inputs[2], sequence_table_type(inputs[2].rows()));
  if (inputs.size() == 3) return {f32(inputs[0].shape)};
  require(!reverse, "short_convolution: a state cannot run backward");
  require_type(kName, "the state", inputs[3], f32({inputs[3].rows(), (length - 1) * width}));
  return {f32(inputs[0].shape), inputs[3]};
}

void ShortConvolution::reference(Inputs inputs, Outputs outputs) const {
  const Matrix<const double> x = inputs[0];
  const Matrix<const double> taps = inputs[1];
  const int64_t history = taps.rows - 1;
  const bool stateful = inputs.size() > 3;
  if (stateful) std::copy_n(inputs[3].data, inputs[3].size(), outputs[1].data);
  for (const Sequence& sequence : read_sequences(inputs[2])) {
    for (int64_t channel = 0; channel < x.columns; ++channel) {
      const auto at = [&](int64_t t) {
        if (t >= 0) return t < sequence.length ? x(sequence.start + t, channel) : 0;
        return stateful && sequence.position > 0 ? inputs[3](sequence.slot, (history + t) * x.columns + channel) : 0;
      };
      for (int64_t t = 0; t < sequence.length; ++t) {
        for (int64_t lag = 0; lag <= history; ++lag) {
          outputs[0](sequence.start + t, channel) += taps(history - lag, channel) * at(reverse ? t + lag : t - lag);
        }
      }
      for (int64_t j = 0; stateful && j < history; ++j) {
        outputs[1](sequence.slot, j * x.columns + channel) = at(sequence.length - history + j);
      }
    }
  }
}

Values ShortConvolution::backward(const Backward& node) {
  require(node.inputs.size() == 3, "short_convolution: a state has no gradient");
  const Value taps = node.inputs[1];
  const Value sequences = node.inputs[2];
  const Value dy = node.output_gradients[0];
  return {trace(ShortConvolution{.reverse = true}, {dy, taps, sequences})[0],
          trace(TapsGradient{taps.rows()}, {node.inputs[0], dy, sequences})[0]};
}

Value token_shift(Value x, Value sequences, Value state) {
  static const HostTensor taps = HostTensor::from_floats({2, 1}, {1, 0});
  return short_convolution(x, spread(x.graph->constant(taps), {2, x.columns()}), sequences, state);
}

void TapsGradient::reference(Inputs inputs, Outputs outputs) const {
  const Matrix<const double> x = inputs[0];
  for (const Sequence& sequence : read_sequences(inputs[2])) {
    for (int64_t lag = 0; lag < length; ++lag) {
      for (int64_t token = sequence.start + lag; token < sequence.end(); ++token) {
        for (int64_t channel = 0; channel < x.columns; ++channel) {
          outputs[0](length - 1 - lag, channel) += inputs[1](token, channel) * x(token - lag, channel);
        }
      }
    }
  }
}

}  // namespace treadle
