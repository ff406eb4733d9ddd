#include "ops/adamw.h"

#include <cmath>

namespace treadle {

Types AdamW::infer(const Types& inputs) {
  const TensorType weight = f32(inputs[0].shape);
  for (int i = 0; i < 4; ++i) {
    require_type(kName, "a weight, gradient or moment", inputs[i], weight);
    require_type(kName, "a rate or correction", inputs[4 + i], f32({}));
  }
  return {weight, weight, weight, weight};
}

void AdamW::reference(Inputs inputs, Outputs outputs) const {
  const double rate = *inputs[4].data;
  for (int64_t i = 0; i < inputs[0].size(); ++i) {
    const double gradient = inputs[1].data[i] * *inputs[5].data;
    const double mean = outputs[2].data[i] = beta1 * inputs[2].data[i] + (1.0 - beta1) * gradient;
    const double variance = outputs[3].data[i] = beta2 * inputs[3].data[i] + (1.0 - beta2) * gradient * gradient;
    const double direction = mean * *inputs[6].data / (std::sqrt(variance * *inputs[7].data) + epsilon);
    outputs[0].data[i] = inputs[0].data[i] * (1 - rate * weight_decay) - rate * direction;
  }
}

}  // namespace treadle
