// What the readers of all adapter formats share: each tensor is checked against the base as it is taken.
#pragma once

#include "models/adapter.h"
#include "models/outline.h"

namespace treadle {

class AdapterReader {
 public:
  // `origin` names the file in errors.
  AdapterReader(const Model& base, NamedTensors tensors, std::string origin);

  const Outline& outline() const { return outline_; }
  bool has(const std::string& name) const { return tensors_.contains(name); }
  // A size of -1 stands for any. The values are copied, and have to be finite.
  HostTensor take(const std::string& name, const Shape& shape);
  // As [out, in].
  Shape product_shape(const std::string& weight) const;
  void add_low_rank(const std::string& weight, HostTensor a, HostTensor b, float scale);
  // Throws if a tensor is left. `sample` is weight_sample() in JSON, or empty if the file has none.
  Adapter finish(std::string_view sample);

  Adapter adapter;

 private:
  const Model& base_;
  Outline outline_;
  NamedTensors tensors_;
  std::string origin_;
};

// The key under which files keep that sample, and its text.
inline constexpr std::string_view kBaseSampleKey = "treadle.base_sample";
std::string base_sample_text(const Model& base);

}  // namespace treadle
