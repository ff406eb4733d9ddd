#include "models/adapter.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <ranges>

#include "core/arithmetic.h"
#include "core/deferred_tensor.h"
#include "models/outline.h"

namespace treadle {
namespace {

void add_scaled(std::span<float> sum, std::span<const float> values, float scale) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += scale * values[i];
}

std::span<float> row_of(std::vector<float>& matrix, int64_t row, int64_t width) {
  return std::span(matrix).subspan(row * width, width);
}

HostTensor one_above_the_other(const HostTensor& upper, const HostTensor& lower) {
  std::vector<float> values = upper.to_floats();
  values.append_range(lower.to_floats());
  return HostTensor::from_floats({upper.type.rows() + lower.type.rows(), upper.type.columns()}, std::move(values));
}

// `change(row, values)` is given each row of the weight in turn.
HostTensor changed_by_rows(const HostTensor& weight, DType dtype,
                           std::function<void(int64_t, std::span<float>)> change) {
  const TensorType type{weight.type.dtype == DType::kF32 ? DType::kF32 : dtype, weight.type.shape};
  return deferred_tensor(type, [=, change = std::move(change)](std::byte* out) {
    std::vector<float> values(type.columns());
    for (int64_t row = 0; row < type.rows(); ++row) {
      weight.read(row * type.columns(), values);
      change(row, values);
      encode_floats(values, type.dtype, out + bytes_for(type.dtype, row * type.columns()));
    }
    weight.release();
  });
}

HostTensor with_low_rank(const Outline& outline, const Adapter& adapter, const std::string& name,
                         const HostTensor& weight, DType dtype) {
  const bool flips = outline.linear_layers.contains(name) && outline.linear_layers.at(name).transposed;
  const HostTensor& a = adapter.weights.at(low_rank_a(name));
  const HostTensor& b = adapter.weights.at(low_rank_b(name));
  return changed_by_rows(
      weight, dtype,
      [left = (flips ? transposed(a) : b).to_floats(), right = (flips ? transposed(b) : a).to_floats(),
       form = adapter.tuning.low_ranks.at(name)](int64_t row, std::span<float> values) {
        for (int64_t i = 0; i < form.rank; ++i) {
          add_scaled(values, std::span(right).subspan(i * values.size()), form.scale * left[row * form.rank + i]);
        }
      });
}

HostTensor with_row_changes(const Adapter& adapter, const std::string& name, const HostTensor& weight, DType dtype) {
  return changed_by_rows(weight, dtype,
                         [tokens = adapter.tuning.rows, changes = adapter.weights.at(row_changes(name)).to_floats()](
                             int64_t row, std::span<float> values) {
                           const auto found = std::ranges::find(tokens, row);
                           if (found == tokens.end()) return;
                           add_scaled(values, std::span(changes).subspan((found - tokens.begin()) * values.size()), 1);
                         });
}

HostTensor row_marks(std::span<const Token> tokens, int64_t vocab_size) {
  std::vector<float> marks(vocab_size * tokens.size());
  for (size_t i = 0; i < tokens.size(); ++i) marks[tokens[i] * tokens.size() + i] = 1;
  return HostTensor::from_floats({vocab_size, std::ssize(tokens)}, std::move(marks));
}

// In the head's own encoding, which holds a mark to within a thousandth.
HostTensor widened_head(const HostTensor& head, const std::vector<Token>& tokens) {
  const DType dtype = head.type.dtype;
  const int64_t padding = round_up(std::ssize(tokens), std::max<int64_t>(block_elements(dtype), 8));
  return deferred_tensor({dtype, {head.type.rows(), head.type.columns() + padding}}, [=](std::byte* out) {
    const int64_t row_bytes = bytes_for(dtype, head.type.columns());
    const int64_t padding_bytes = bytes_for(dtype, padding);
    std::vector<std::byte> unmarked(padding_bytes);
    encode_floats(std::vector<float>(padding), dtype, unmarked.data());
    for (int64_t row = 0; row < head.type.rows(); ++row) {
      std::byte* own = out + row * (row_bytes + padding_bytes);
      std::ranges::copy(unmarked, std::copy_n(&head.bytes()[row * row_bytes], row_bytes, own));
    }
    for (size_t i = 0; i < tokens.size(); ++i) {
      std::vector<float> marks(padding);
      marks[i] = 1;
      encode_floats(marks, dtype, out + tokens[i] * (row_bytes + padding_bytes) + row_bytes);
    }
    head.release();
  });
}

void add_low_ranks(Adapter& sum, const Adapter& other) {
  for (const auto& [name, form] : other.tuning.low_ranks) {
    HostTensor a = other.weights.at(low_rank_a(name));
    HostTensor b = other.weights.at(low_rank_b(name));
    const auto [own, is_new] = sum.tuning.low_ranks.try_emplace(name, form);
    if (!is_new) {
      a = one_above_the_other(sum.weights.at(low_rank_a(name)), a);
      b = transposed(one_above_the_other(times(transposed(sum.weights.at(low_rank_b(name))), own->second.scale),
                                         times(transposed(b), form.scale)));
      own->second = {own->second.rank + form.rank, 1};
    }
    sum.weights[low_rank_a(name)] = a;
    sum.weights[low_rank_b(name)] = b;
  }
}

void add_rows(const Outline& outline, Adapter& sum, const Adapter& other) {
  if (other.tuning.rows.empty()) return;
  std::vector<Token>& tokens = sum.tuning.rows;
  for (const Token token : other.tuning.rows) {
    if (!std::ranges::contains(tokens, token)) tokens.push_back(token);
  }
  for (const std::string& table : std::set{outline.embedding, outline.head}) {
    const std::string name = row_changes(table);
    const int64_t width = outline.width_of(table);
    std::vector<float> total = sum.weights.contains(name) ? sum.weights.at(name).to_floats() : std::vector<float>();
    std::vector<float> added = other.weights.at(name).to_floats();
    total.resize(tokens.size() * width);
    for (const auto [row, token] : std::views::enumerate(other.tuning.rows)) {
      add_scaled(row_of(total, std::ranges::find(tokens, token) - tokens.begin(), width), row_of(added, row, width), 1);
    }
    sum.weights[name] = HostTensor::from_floats({std::ssize(tokens), width}, std::move(total));
  }
}

void add_weight(Adapter& sum, const Adapter& other, const std::string& name) {
  std::vector<float> total = other.weights.at(name).to_floats();
  if (sum.weights.contains(name)) add_scaled(total, sum.weights.at(name).to_floats(), 1);
  sum.weights[name] = HostTensor::from_floats(other.weights.at(name).type.shape, std::move(total));
}

}  // namespace

HostTensor times(const HostTensor& tensor, float scale) {
  std::vector<float> values = tensor.to_floats();
  for (float& value : values) value *= scale;
  return HostTensor::from_floats(tensor.type.shape, std::move(values));
}

HostTensor transposed(const HostTensor& matrices) {
  const std::vector<float> values = matrices.to_floats();
  const View view = View::whole(matrices.type.shape).transpose(matrices.type.shape.size() - 2);
  std::vector<float> result;
  result.reserve(values.size());
  view.for_each_run(
      [&](int64_t first, int64_t count) { result.append_range(std::span(values).subspan(first, count)); });
  return HostTensor::from_floats(view.shape, std::move(result));
}

Adapter scaled(Adapter adapter, float scale) {
  if (scale == 1) return adapter;
  if (!adapter.replaced.empty()) fail("it holds {} whole, so it cannot be scaled", adapter.replaced.begin()->first);
  for (auto& [name, form] : adapter.tuning.low_ranks) form.scale *= scale;
  for (auto& [name, tensor] : adapter.weights) {
    if (!name.ends_with(low_rank_a("")) && !name.ends_with(low_rank_b(""))) tensor = times(tensor, scale);
  }
  return adapter;
}

Adapter combined(const Model& base, Adapter first, const Adapter& second) {
  const Outline outline(*base.architecture);
  add_low_ranks(first, second);
  add_rows(outline, first, second);
  for (const int layer : std::views::keys(outline.scan_states)) {
    if (second.tuning.has_starts) add_weight(first, second, start_state(layer));
  }
  first.tuning.has_starts |= second.tuning.has_starts;
  for (const int layer : second.tuning.steered_layers) add_weight(first, second, direction(layer));
  first.tuning.steered_layers.insert_range(second.tuning.steered_layers);
  for (const auto& [name, tensor] : second.replaced) {
    require(first.replaced.try_emplace(name, tensor).second, "two adapters both hold {} whole; use one of them", name);
  }
  return first;
}

Model adapted(const Model& model, const Adapter& adapter) {
  Model result = model;
  result.base = model.base ? model.base : std::make_shared<Model>(model);
  const Model& base = *result.base;
  result.adapter = std::make_shared<Adapter>(model.base ? combined(base, *model.adapter, adapter) : adapter);
  const Adapter& all = *result.adapter;

  const Outline outline(*base.architecture);
  Weights& weights = result.weights = all.replaced;
  weights.insert_range(base.weights);
  weights.insert_range(all.weights);
  Tuning tuning = all.tuning;
  for (const std::string& name : std::views::keys(all.tuning.low_ranks)) {
    if (outline.linear_layers.contains(name)) continue;
    weights[name] = with_low_rank(outline, all, name, weights.at(name), DType::kF32);
    tuning.low_ranks.erase(name);
  }
  int64_t head_padding = 0;
  if (!tuning.rows.empty()) {
    weights[std::string(kRowMarks)] = row_marks(tuning.rows, base.architecture->vocab_size());
    const HostTensor& head = weights[std::string(kWidenedHead)] = widened_head(weights.at(outline.head), tuning.rows);
    head_padding = head.type.columns() - outline.width;
  }
  result.architecture = tuned_architecture(base.architecture, std::move(tuning), head_padding);
  return result;
}

Model merged(const Model& model, DType dtype) {
  if (!model.base) return model;
  const Adapter& adapter = *model.adapter;
  require(!adapter.tuning.has_starts,
          "a tuned state cannot be merged into weights: tune the base itself, or export the state with --adapter");
  require(adapter.tuning.steered_layers.empty(), "a control vector cannot be merged into weights");
  Model result = model;
  result.architecture = model.base->architecture;
  result.base = nullptr;
  result.adapter = nullptr;
  result.source.clear();
  Weights& weights = result.weights = adapter.replaced;
  weights.insert_range(model.base->weights);
  const Outline outline(*result.architecture);
  for (auto& [name, weight] : weights) {
    if (adapter.tuning.low_ranks.contains(name)) weight = with_low_rank(outline, adapter, name, weight, dtype);
    if (adapter.weights.contains(row_changes(name))) weight = with_row_changes(adapter, name, weight, dtype);
  }
  return result;
}

std::vector<float> weight_sample(const Model& model) {
  constexpr int64_t kMatrices = 4;
  constexpr int64_t kNumbersOfEach = 64;
  const Outline outline(*model.architecture);
  std::vector<float> sample;
  auto wide = outline.linear_layers | std::views::filter([](const auto& entry) { return !entry.second.thin; });
  const int64_t gap = std::max<int64_t>(1, ceil_div(std::ranges::distance(wide), kMatrices));
  for (const std::string& name : wide | std::views::keys | std::views::stride(gap)) {
    const HostTensor& weight = model.weights.at(name);
    std::vector<float> row(weight.type.columns());
    weight.read(0, row);
    weight.release();
    sample.append_range(row | std::views::take(kNumbersOfEach));
  }
  return sample;
}

// Unrelated weights have a cosine near 0, and two bits a weight still leave it above 0.8.
void require_same_base(const Model& base, std::span<const float> sample, std::string_view origin) {
  const std::vector<float> own = weight_sample(base);
  const auto dot = [](std::span<const float> a, std::span<const float> b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  require(own.size() == sample.size() && dot(own, sample) >= 0.6 * std::sqrt(dot(own, own) * dot(sample, sample)),
          "{} was tuned on another model than {}: their shapes agree, but their weights do not", origin, base.source);
}

}  // namespace treadle
