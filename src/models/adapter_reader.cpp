#include "models/adapter_reader.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

namespace treadle {

AdapterReader::AdapterReader(const Model& base, NamedTensors tensors, std::string origin)
    : base_(base), outline_(*base.architecture), tensors_(std::move(tensors)), origin_(std::move(origin)) {}

HostTensor AdapterReader::take(const std::string& name, const Shape& shape) {
  const auto entry = tensors_.extract(name);
  require(!entry.empty(), "{} lacks the tensor {}, which {} needs of it", origin_, name, base_.source);
  const TensorType& type = entry.mapped().type;
  const auto fits = [](int64_t found, int64_t wanted) { return wanted < 0 ? found > 0 : found == wanted; };
  require(std::ranges::equal(type.shape, shape, fits) && type.dtype != DType::kI32,
          "{} is for another model than {}: its {} is {}, where [{}] would fit", origin_, base_.source, name,
          format_as(type), fmt::format("{}", fmt::join(shape, ", ")));
  std::vector<float> values = entry.mapped().to_floats();
  require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
          "in {}, the tensor {} is not finite", origin_, name);
  return HostTensor::from_floats(type.shape, std::move(values));
}

Shape AdapterReader::product_shape(const std::string& weight) const {
  const auto layer = outline_.linear_layers.find(weight);
  if (layer != outline_.linear_layers.end()) return {layer->second.out, layer->second.in};
  return base_.weights.at(weight).type.shape;
}

void AdapterReader::add_low_rank(const std::string& weight, HostTensor a, HostTensor b, float scale) {
  require(!outline_.tied_head || weight != outline_.head,
          "{} has LoRA on {}, which is both the embedding and the head; that is not supported", origin_, weight);
  adapter.tuning.low_ranks[weight] = {a.type.rows(), scale};
  adapter.weights[low_rank_a(weight)] = std::move(a);
  adapter.weights[low_rank_b(weight)] = std::move(b);
}

Adapter AdapterReader::finish(std::string_view sample) {
  if (!tensors_.empty()) {
    const std::string& name = tensors_.begin()->first;
    require(!name.contains(".experts.") && !name.contains("_exps."),
            "{} has {}, and LoRA on routed experts is not supported", origin_, name);
    fail("{} is for another model than {}, which has no place for its {}", origin_, base_.source, name);
  }
  require(!adapter.weights.empty() || !adapter.replaced.empty(), "{} holds no tensors", origin_);
  if (!sample.empty()) {
    const Json numbers = parse_json(sample, origin_);
    require(numbers.is_array() && std::ranges::all_of(numbers, &Json::is_number), "{} is damaged: {} is not numbers",
            origin_, kBaseSampleKey);
    require_same_base(base_, numbers.get<std::vector<float>>(), origin_);
  }
  return std::move(adapter);
}

std::string base_sample_text(const Model& base) { return fmt::format("[{:.3g}]", fmt::join(weight_sample(base), ",")); }

}  // namespace treadle
