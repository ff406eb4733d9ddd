#include "models/gguf_adapter.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "formats/gguf.h"
#include "formats/gguf_writer.h"
#include "models/adapter_reader.h"
#include "models/config_reader.h"
#include "models/gguf_model.h"

namespace treadle {
namespace {

constexpr std::string_view kControlVector = "controlvector";

// Which row and column of a weight [out, in] each of the file's is. The file's order of heads may differ.
struct StoredOrder {
  StoredOrder(const Outline& outline, const StoredTensor& stored) {
    const auto layer = outline.linear_layers.find(stored.parts.front().parameter);
    const int64_t out = stored.shape.size() == 1 ? 1 : stored.shape[0];
    const int64_t in = stored.shape.back();
    const bool flipped = layer != outline.linear_layers.end() && layer->second.transposed;
    for (int64_t row = 0; row < out; ++row) {
      const int64_t at = element(stored, row * in);
      rows.push_back(flipped ? at % out : at / in);
    }
    for (int64_t column = 0; column < in; ++column) {
      const int64_t at = element(stored, column);
      columns.push_back(flipped ? at / out : at % in);
    }
  }

  static int64_t element(const StoredTensor& stored, int64_t index) {
    auto part = stored.parts.begin();
    for (; index >= part->view.size(); ++part) index -= part->view.size();
    int64_t at = part->view.first;
    for (const auto [size, stride] : std::views::zip(part->view.shape, part->view.strides) | std::views::reverse) {
      at += index % size * stride;
      index /= size;
    }
    return at;
  }

  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
};

enum class Toward : uint8_t { kFile, kModel };

HostTensor reordered_rows(const HostTensor& matrix, const std::vector<int64_t>& order, Toward toward) {
  const int64_t width = matrix.type.columns();
  std::vector<float> values(matrix.type.size());
  for (const auto [stored, own] : std::views::enumerate(order)) {
    const auto [from, to] =
        toward == Toward::kFile ? std::pair<int64_t, int64_t>(own, stored) : std::pair<int64_t, int64_t>(stored, own);
    matrix.read(from * width, std::span(values).subspan(to * width, width));
  }
  return HostTensor::from_floats(matrix.type.shape, std::move(values));
}

HostTensor reordered_columns(const HostTensor& matrix, const std::vector<int64_t>& order, Toward toward) {
  return transposed(reordered_rows(transposed(matrix), order, toward));
}

void read_gguf_lora(AdapterReader& reader, const FileLayout& layout, double alpha) {
  for (const StoredTensor& stored : layout.tensors) {
    const std::string& weight = stored.parts.front().parameter;
    if (!reader.has(stored.name + ".lora_a") || stored.shape.size() > 2) continue;
    const StoredOrder order(reader.outline(), stored);
    const int64_t out = std::ssize(order.rows);
    const int64_t in = std::ssize(order.columns);
    // The embedding's factors have each other's names.
    const bool swapped = stored.name == "token_embd.weight";
    const HostTensor a = swapped ? transposed(reader.take(stored.name + ".lora_b", {in, -1}))
                                 : reader.take(stored.name + ".lora_a", {-1, in});
    const int64_t rank = a.type.rows();
    const HostTensor b = reader.take(stored.name + (swapped ? ".lora_a" : ".lora_b"), {out, rank});
    reader.add_low_rank(weight, reordered_columns(a, order.columns, Toward::kModel),
                        reordered_rows(b, order.rows, Toward::kModel),
                        alpha == 0 ? 1 : static_cast<float>(alpha / static_cast<double>(rank)));
  }
}

void read_directions(AdapterReader& reader) {
  for (int layer = 1; layer <= reader.outline().layers; ++layer) {
    if (!reader.has(direction(layer))) continue;
    const HostTensor vector = reader.take(direction(layer), {reader.outline().width});
    if (layer == reader.outline().layers) continue;  // Some makers write one too many, which llama.cpp skips.
    reader.adapter.weights[direction(layer)] = vector;
    reader.adapter.tuning.steered_layers.insert(layer);
  }
}

// llama.cpp multiplies these without looking for an adapter.
bool llama_cpp_ignores(const Outline& outline, std::string_view architecture, const StoredTensor& stored) {
  const auto layer = outline.linear_layers.find(stored.parts.front().parameter);
  if (layer == outline.linear_layers.end()) return stored.name != "output.weight" || architecture == "kimi-linear";
  if (architecture == "kimi-linear") return !stored.name.contains(".ffn_");
  return architecture.contains("rwkv7") && layer->second.thin;
}

void write_whole_gguf(const Path& file, const Json& metadata, const NamedTensors& tensors, DType dtype) {
  std::vector<NamedType> entries;
  for (const auto& [name, tensor] : tensors) entries.push_back({name, {dtype, tensor.type.shape}});
  write_gguf(file, metadata, entries, [&](const std::string& name) { return tensors.at(name); });
}

}  // namespace

Adapter load_gguf_adapter(const Path& file, const Model& base) {
  const Gguf gguf(file);
  const Json keys = gguf.metadata("");
  AdapterReader reader(base, gguf.tensors(), file.string());
  const ConfigReader header(keys);
  const std::string architecture = naming(file, [&] { return header.text("general.architecture"); });
  if (architecture == kControlVector) {
    read_directions(reader);
  } else {
    const GgufForm form = gguf_form(*base.architecture);
    const double alpha = naming(file, [&] {
      require(keys.value("general.type", Json()) == "adapter", "it is neither an adapter nor a control vector");
      require(architecture == form.architecture, "it is for the architecture {}, and {} is {}", architecture,
              base.source, form.architecture);
      header.refuse("adapter.type", R"("lora")");
      header.refuse("adapter.alora.invocation_tokens");
      return keys.value("adapter.lora.alpha", Json(0)) == 0 ? 0 : header.number("adapter.lora.alpha");
    });
    read_gguf_lora(reader, form.layout, alpha);
  }
  return reader.finish(naming(file, [&] { return header.has(kBaseSampleKey) ? header.text(kBaseSampleKey) : ""; }));
}

void save_gguf_lora(const Model& model, const Path& file, DType dtype) {
  const Adapter& adapter = *model.adapter;
  require(!adapter.tuning.has_starts, "llama.cpp has no tuned states; write a .pth file for RWKV's own programs");
  require(adapter.tuning.steered_layers.empty(), "a file of LoRA cannot hold a control vector");
  const Outline outline(*model.base->architecture);
  const GgufForm form = gguf_form(*model.base->architecture);
  std::set<std::string> ignored;
  NamedTensors tensors;
  double alpha = 0;
  for (const StoredTensor& stored : form.layout.tensors) {
    const std::string& weight = stored.parts.front().parameter;
    const bool has_low_rank = adapter.tuning.low_ranks.contains(weight);
    if (adapter.replaced.contains(weight) || adapter.weights.contains(row_changes(weight)) ||
        (has_low_rank && llama_cpp_ignores(outline, form.architecture, stored))) {
      ignored.insert(stored.name.starts_with("blk.") ? "blk.*" + stored.name.substr(stored.name.find('.', 4))
                                                     : stored.name);
    } else if (has_low_rank) {
      // The file has one alpha for all ranks, so B takes what is left of each scale.
      const auto [rank, scale] = adapter.tuning.low_ranks.at(weight);
      if (alpha == 0) alpha = static_cast<double>(rank) * (scale > 0 ? scale : 1);
      const StoredOrder order(outline, stored);
      tensors[stored.name + ".lora_a"] =
          reordered_columns(adapter.weights.at(low_rank_a(weight)), order.columns, Toward::kFile);
      tensors[stored.name + ".lora_b"] =
          times(reordered_rows(adapter.weights.at(low_rank_b(weight)), order.rows, Toward::kFile),
                static_cast<float>(scale * static_cast<double>(rank) / alpha));
    }
  }
  require(ignored.empty(),
          "llama.cpp would ignore the adapter's changes to {}; leave out --adapter, and they are merged into the model",
          fmt::format("{}", fmt::join(ignored, ", ")));
  write_whole_gguf(file,
                   {{"general.architecture", form.architecture},
                    {"general.type", "adapter"},
                    {"general.name", file.stem().string()},
                    {"adapter.type", "lora"},
                    {"adapter.lora.alpha", alpha},
                    {kBaseSampleKey, base_sample_text(*model.base)}},
                   tensors, dtype);
}

void save_control_vector(const Model& base, const Adapter& adapter, const Path& file) {
  write_whole_gguf(file,
                   {{"general.architecture", kControlVector},
                    {"controlvector.model_hint", base.architecture->config().at("model_type")},
                    {"controlvector.layer_count", adapter.weights.size()},
                    {kBaseSampleKey, base_sample_text(base)}},
                   adapter.weights, DType::kF32);
}

}  // namespace treadle
