#include "models/stored_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/arithmetic.h"
#include "core/deferred_tensor.h"
#include "core/error.h"

namespace treadle {
namespace {

// Elements of `source`, and the view that they are copied through.
struct ViewedSource {
  HostTensor source;
  View view;
  int64_t first = 0;  // Where they are scattered, the first of them in `source`.
};

HostTensor run_of(const HostTensor& tensor, int64_t first, Shape shape) {
  return {{tensor.type.dtype, std::move(shape)}, tensor.data + bytes_for(tensor.type.dtype, first), tensor.memory};
}

// The encoding that all have, unless a block would be cut or a row of `shape` end inside one; or else f32.
DType encoding_of(std::span<const ViewedSource> pieces, const Shape& shape) {
  const DType dtype = pieces.front().source.type.dtype;
  const int64_t block = block_elements(dtype);
  const auto keeps = [&](const ViewedSource& piece) {
    return piece.source.type.dtype == dtype && piece.first % block == 0 && piece.view.keeps_blocks(block);
  };
  return f32(shape).columns() % block == 0 && std::ranges::all_of(pieces, keeps) ? dtype : DType::kF32;
}

// Copies runs in `dtype`, which is the source's or f32.
class RunReader {
 public:
  RunReader(const HostTensor& source, DType dtype) : source_(source), dtype_(dtype) {}

  void copy(int64_t first, int64_t count, std::byte* out) {
    if (source_.type.dtype == dtype_) {
      std::memcpy(out, source_.bytes().data() + bytes_for(dtype_, first), bytes_for(dtype_, count));
    } else if (count >= block_elements(source_.type.dtype)) {
      source_.read(first, {reinterpret_cast<float*>(out), static_cast<size_t>(count)});
    } else {  // Or a transposition would decode a block for each element.
      source_ = HostTensor::from_floats(source_.type.shape, source_.to_floats());
      copy(first, count, out);
    }
  }

 private:
  HostTensor source_;
  DType dtype_;
};

// Joins the viewed elements of each source.
HostTensor gather_pieces(const std::vector<ViewedSource>& pieces, const Shape& shape) {
  const ViewedSource& only = pieces.front();
  const DType dtype = encoding_of(pieces, shape);
  if (pieces.size() == 1 && only.view.is_contiguous() && only.source.type.dtype == dtype) {
    return run_of(only.source, only.view.first, shape);
  }
  return deferred_tensor({dtype, shape}, [pieces, dtype](std::byte* out) {
    for (const ViewedSource& piece : pieces) {
      RunReader reader(piece.source, dtype);
      piece.view.for_each_run([&](int64_t first, int64_t count) {
        reader.copy(first, count, out);
        out += bytes_for(dtype, count);
      });
    }
    for (const ViewedSource& piece : pieces) piece.source.release();
  });
}

// Puts each piece where its view says.
HostTensor scatter_pieces(const std::vector<ViewedSource>& pieces, const Shape& shape) {
  const ViewedSource& only = pieces.front();
  const DType dtype = encoding_of(pieces, shape);
  if (pieces.size() == 1 && only.view.is_contiguous() && only.source.type.dtype == dtype) {
    return run_of(only.source, only.first, shape);
  }
  return deferred_tensor({dtype, shape}, [pieces, dtype](std::byte* out) {
    for (const ViewedSource& piece : pieces) {
      RunReader reader(piece.source, dtype);
      int64_t next = piece.first;
      piece.view.for_each_run([&](int64_t first, int64_t count) {
        reader.copy(next, count, out + bytes_for(dtype, first));
        next += count;
      });
    }
    for (const ViewedSource& piece : pieces) piece.source.release();
  });
}

HostTensor rearranged(const StoredTensor& tensor, const TensorSource& parameters) {
  std::vector<ViewedSource> pieces;
  pieces.reserve(tensor.parts.size());
  for (const StoredPart& part : tensor.parts) pieces.push_back({parameters(part.parameter), part.view});
  return gather_pieces(pieces, tensor.shape);
}

HostTensor mapped_by(double (*map)(double), const HostTensor& tensor) {
  std::vector<float> values = tensor.to_floats();
  for (float& value : values) value = static_cast<float>(map(value));
  return HostTensor::from_floats(tensor.type.shape, std::move(values));
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// Takes a tensor out of `tensors`, and undoes its map.
HostTensor take_tensor(StoredTensor& stored, NamedTensors& tensors, std::string_view origin) {
  const auto entry = tensors.extract(stored.name);
  require(!entry.empty(), "{} lacks the tensor {}, which its configuration needs", origin, stored.name);
  const TensorType& type = entry.mapped().type;
  require(without_ones(type.shape) == without_ones(stored.shape) && type.dtype != DType::kI32,
          "in {}, the tensor {} is {}, but the configuration needs {}", origin, stored.name, format_as(type),
          format_as(f32(stored.shape)));
  stored.shape = type.shape;
  stored.dtype = type.dtype;
  if (stored.map == nullptr) return entry.mapped();
  HostTensor values = mapped_by(stored.map->inverse, entry.mapped());
  require(std::ranges::none_of(values.to_floats(), [](float value) { return std::isnan(value); }),
          "in {}, the tensor {} has a value outside its range", origin, stored.name);
  return values;
}

}  // namespace

Weights take_weights(const Architecture& architecture, FileLayout& layout, NamedTensors tensors,
                     std::string_view origin) {
  std::map<std::string, std::vector<ViewedSource>> pieces;
  for (StoredTensor& stored : layout.tensors) {
    const HostTensor tensor = take_tensor(stored, tensors, origin);
    for (int64_t first = 0; const auto& [parameter, view] : stored.parts) {
      // The whole blocks that hold the part, so that no more than those are read or released.
      const int64_t block = block_elements(tensor.type.dtype);
      const int64_t skipped = first % block;
      const HostTensor blocks = run_of(tensor, first - skipped, {round_up(skipped + view.size(), block)});
      pieces[parameter].push_back({blocks, view, skipped});
      first += view.size();
    }
  }
  for (const auto& entry : tensors) {
    const auto matches = [&](const std::string& pattern) { return entry.first.contains(pattern); };
    require(std::ranges::any_of(layout.ignored, matches),
            "{} has the tensor {}, which its configuration has no place for", origin, entry.first);
  }
  Weights weights;
  for (const Parameter& parameter : architecture.parameters()) {
    weights[parameter.name] = scatter_pieces(pieces.at(parameter.name), parameter.shape);
  }
  return weights;
}

HostTensor stored_values(const StoredTensor& tensor, const TensorSource& weights) {
  const HostTensor values = rearranged(tensor, weights);
  return tensor.map == nullptr ? values : mapped_by(tensor.map->stored, values);
}

HostTensor stored_gradient(const StoredTensor& tensor, const TensorSource& weights, const TensorSource& gradients) {
  if (tensor.map == nullptr) return rearranged(tensor, gradients);
  const std::vector<float> values = rearranged(tensor, weights).to_floats();
  std::vector<float> gradient = rearranged(tensor, gradients).to_floats();
  for (size_t i = 0; i < values.size(); ++i) gradient[i] /= static_cast<float>(tensor.map->slope(values[i]));
  return HostTensor::from_floats(tensor.shape, std::move(gradient));
}

TensorSource stored_source(const FileLayout& layout, TensorSource weights) {
  std::map<std::string, const StoredTensor*> by_name;
  for (const StoredTensor& tensor : layout.tensors) by_name[tensor.name] = &tensor;
  const TensorSource remembering = [weights = std::move(weights), last_name = std::string(),
                                    last = HostTensor()](const std::string& name) mutable {
    if (name != last_name) {
      last = {};
      last = weights(name);
      last_name = name;
    }
    return last;
  };
  return [by_name = std::move(by_name), remembering](const std::string& name) {
    return stored_values(*by_name.at(name), remembering);
  };
}

}  // namespace treadle
