#include "train/parameters.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"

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

std::vector<NamedType> entries_for(const std::vector<Parameter>& parameters) {
  std::vector<NamedType> entries;
  entries.reserve(parameters.size());
  for (const Parameter& parameter : parameters) entries.push_back({parameter.name, f32(parameter.shape)});
  return entries;
}

std::vector<Parameter> without_frozen(std::vector<Parameter> parameters) {
  std::erase_if(parameters, [](const Parameter& parameter) { return parameter.treatment.rate == 0; });
  return parameters;
}

}  // namespace

FlatTensors::FlatTensors(Backend& backend, const std::vector<NamedType>& entries) {
  constexpr int64_t kLineFloats = 16;
  std::vector<int64_t> offsets = {0};
  for (const NamedType& entry : entries) offsets.push_back(offsets.back() + round_up(entry.type.size(), kLineFloats));
  whole = backend.allocate(f32({offsets.back()}));
  for (size_t i = 0; i < entries.size(); ++i) parts[entries[i].name] = whole.slice(offsets[i], entries[i].type.shape);
}

Parameters::Parameters(Backend& backend, const Architecture& architecture)
    : backend_(&backend),
      list_(architecture.parameters()),
      trained_(without_frozen(list_)),
      weights_(backend, entries_for(list_)),
      gradients_(backend, entries_for(trained_)) {}

void Parameters::start_from(const Weights& weights, Random random) {
  const bool tied_head = std::ranges::find(list_, Role::kHead, &Parameter::role) == list_.end();
  for (const Parameter& parameter : list_) {
    if (!weights.empty()) {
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
  return [this](Graph& graph, const Parameter& parameter) { return graph.tensor(weight(parameter)); };
}

TensorSource Parameters::source() const {
  return [this](const std::string& name) { return download(*backend_, weights_.parts.at(name)); };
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
