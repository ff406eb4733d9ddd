#include "train/parameters.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/arithmetic.h"
#include "core/units.h"

namespace treadle {
namespace {

// Calls fill(first element, piece) for each piece of the tensor, and writes it.
template <class Fill>
void write_in_pieces(Backend& backend, const Tensor& tensor, Fill fill) {
  constexpr int64_t kPieceFloats = 1 << 18;
  std::vector<float> values;
  for (int64_t first = 0; first < tensor.type.size(); first += kPieceFloats) {
    values.resize(std::min(kPieceFloats, tensor.type.size() - first));
    fill(first, std::span(values));
    backend.write(tensor.slice(first, {std::ssize(values)}), values);
  }
}

// Of a parameter's first values, which are uniform. Layers start by adding little to the residual stream, and the head
// by guessing nearly evenly.
double standard_deviation(const Parameter& parameter, bool tied_head) {
  const double keeps_scale = 1 / std::sqrt(static_cast<double>(parameter.shape.back()));
  switch (parameter.role) {
    case Role::kEmbedding:
      return (tied_head ? 0.5 : 2) * keeps_scale;
    case Role::kHead:
    case Role::kMatrix:
    case Role::kThinMatrix:
      return 0.5 * keeps_scale;
    case Role::kOutputMatrix:
      return 0.1 * keeps_scale;
    case Role::kGain:
    case Role::kBias:
      break;
  }
  return 0;
}

int64_t padded_floats(const Parameter& entry) {
  constexpr int64_t kLineFloats = 16;
  return round_up(f32(entry.shape).size(), kLineFloats);
}

// The first entries, as many as can share a buffer.
std::span<const Parameter> first_block(const Backend& backend, std::span<const Parameter> entries) {
  constexpr int64_t kMostJoinedBytes = int64_t{4} << 30;  // A GPU's kernels count a tensor's elements in 32 bits.
  const Backend& device = backend.device_for(entries[0].layer);
  const int64_t limit = device.largest_tensor_bytes();
  int64_t bytes = f32({padded_floats(entries[0])}).bytes();
  require(bytes <= limit, "{} takes {} in training, and a buffer on {} holds {}; use another --device", entries[0].name,
          format_bytes(bytes), device.id(), format_bytes(limit));
  size_t count = 1;
  for (; count < entries.size() && &backend.device_for(entries[count].layer) == &device; ++count) {
    bytes += f32({padded_floats(entries[count])}).bytes();
    if (bytes > std::min(limit, kMostJoinedBytes)) break;
  }
  return entries.first(count);
}

std::vector<Parameter> with_gradients(std::vector<Parameter> parameters) {
  std::erase_if(parameters, [](const Parameter& parameter) { return parameter.treatment.rate == 0; });
  return parameters;
}

}  // namespace

FlatTensors::FlatTensors(Backend& backend, std::span<const Parameter> entries) {
  while (!entries.empty()) {
    const std::span<const Parameter> joined = first_block(backend, entries);
    std::vector<int64_t> offsets = {0};
    for (const Parameter& entry : joined) offsets.push_back(offsets.back() + padded_floats(entry));
    const Tensor whole = backend.allocate_for(joined[0].layer, f32({offsets.back()}));
    for (size_t i = 0; i < joined.size(); ++i) parts[joined[i].name] = whole.slice(offsets[i], joined[i].shape);
    blocks.push_back({whole, joined[0].layer});
    entries = entries.subspan(joined.size());
  }
}

Parameters::Parameters(Backend& backend, const Architecture& architecture, Weights frozen)
    : backend_(&backend),
      frozen_(std::move(frozen)),
      list_(parameters_without(architecture, frozen_)),
      trained_(with_gradients(list_)),
      weights_(backend, list_),
      gradients_(backend, trained_) {}

void Parameters::start_from(const Weights& weights, Random random) {
  const bool tied_head = std::ranges::find(list_, Role::kHead, &Parameter::role) == list_.end();
  for (const Parameter& parameter : list_) {
    if (weights.contains(parameter.name)) {
      upload(*backend_, weight(parameter), weights.at(parameter.name));
      continue;
    }
    const Random stream = random.stream(parameter.name);
    if (const Start& start = parameter.treatment.start) {
      backend_->write(weight(parameter), start(parameter.shape, stream));
      continue;
    }
    const double centre = parameter.role == Role::kGain ? 1 : 0;
    const double width = std::sqrt(12.0) * standard_deviation(parameter, tied_head);
    write_in_pieces(*backend_, weight(parameter), [&](int64_t index, std::span<float> values) {
      for (float& value : values) value = static_cast<float>(centre + width * (stream.uniform(index++) - 0.5));
    });
  }
}

Binder Parameters::binder() const {
  return [this](Graph& graph, const Parameter& parameter) {
    const auto frozen = frozen_.find(parameter.name);
    return frozen != frozen_.end() ? graph.constant(frozen->second) : graph.tensor(weight(parameter));
  };
}

TensorSource Parameters::source() const {
  return [this](const std::string& name) { return download(*backend_, weights_.parts.at(name)); };
}

std::function<Value(const Parameter&)> Parameters::trainable_binder(Graph& graph,
                                                                    std::vector<Trainable>& trainables) const {
  return [this, &graph, &trainables](const Parameter& parameter) {
    const Value value = binder()(graph, parameter);
    if (gradients_.parts.contains(parameter.name)) trainables.push_back({value, graph.tensor(gradient(parameter))});
    return value;
  };
}

std::vector<Parameter> parameters_without(const Architecture& architecture, const Weights& frozen) {
  std::vector<Parameter> parameters = architecture.parameters();
  std::erase_if(parameters, [&](const Parameter& parameter) { return frozen.contains(parameter.name); });
  return parameters;
}

void upload(Backend& backend, const Tensor& tensor, const HostTensor& values) {
  const DType dtype = values.type.dtype;
  write_in_pieces(backend, tensor, [&](int64_t first, std::span<float> piece) {
    values.read(first, piece);
    values.memory->release(values.bytes().subspan(bytes_for(dtype, first), bytes_for(dtype, std::ssize(piece))));
  });
  values.release();
}

HostTensor download(Backend& backend, const Tensor& tensor) {
  return HostTensor::from_floats(tensor.type.shape, backend.read(tensor));
}

}  // namespace treadle
