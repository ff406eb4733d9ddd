#include "ops/sample.h"

#include "ops/sample_request.h"

namespace treadle {

Types Sample::infer(const Types& inputs) {
  constexpr int64_t kExactIntegers = 1 << 24;
  require_matrix(kName, "logits", inputs[0]);
  require(inputs[0].columns() <= kExactIntegers, "sample: the vocabulary is {}, and the limit is {}",
          inputs[0].columns(), kExactIntegers);
  const int64_t room = std::max<int64_t>(0, inputs[1].columns() - SampleRequest::width_for(0)) / 2;
  require_type(kName, "requests", inputs[1], f32({inputs[0].rows(), SampleRequest::width_for(room)}));
  return {f32({inputs[0].rows(), 1})};
}

// Logits are float32 wherever they come from, and so are the ties among them.
void Sample::reference(Inputs inputs, Outputs outputs) {
  RequestSampler sampler(inputs[0].columns);
  for (int64_t row = 0; row < inputs[0].rows; ++row) {
    const auto floats = [&](Matrix<const double> all) {
      return std::vector<float>(all.row(row), all.row(row) + all.columns);
    };
    outputs[0].data[row] = sampler.sample(floats(inputs[0]), floats(inputs[1]));
  }
}

}  // namespace treadle
