#include "models/hugging_face_layouts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "models/config_reader.h"

namespace treadle {
namespace {

bool any_name_has(const NamedTensors& tensors, std::string_view pattern) {
  return std::ranges::any_of(tensors, [&](const auto& entry) { return entry.first.contains(pattern); });
}

std::vector<StoredTensor> separate_experts(const StoredTensor& stacked) {
  constexpr std::string_view kScope = ".experts.";
  const size_t at = stacked.name.find(kScope) + kScope.size();
  const auto& [parameter, view] = stacked.parts.front();
  std::vector<StoredTensor> experts;
  experts.reserve(stacked.shape[0]);
  for (int64_t expert = 0; expert < stacked.shape[0]; ++expert) {
    experts.push_back({std::string(stacked.name).insert(at, fmt::format("{}.", expert)),
                       {stacked.shape[1], stacked.shape[2]},
                       {{parameter, view.slice(0, expert, 1)}}});
  }
  return experts;
}

// One tensor of each expert's gate and up projections in turn, and one of the down projections.
void fuse_experts(FileLayout& layout) {
  layout.stack({".experts.gate_proj.weight", ".experts.up_proj.weight"}, ".experts.gate_up_proj");
  layout.change({".experts.gate_up_proj"}, [](StoredTensor& fused) {
    const std::vector<StoredPart> halves = std::exchange(fused.parts, {});
    fused.shape = {fused.shape[1], 2 * fused.shape[2], fused.shape[3]};
    for (int64_t expert = 0; expert < fused.shape[0]; ++expert) {
      for (const auto& [parameter, view] : halves) fused.parts.push_back({parameter, view.slice(0, expert, 1)});
    }
  });
  layout.rename(".experts.down_proj.weight", ".experts.down_proj");
}

// A small config.json must not be able to ask for a table of billions of parts.
void require_listable_experts(const FileLayout& layout) {
  constexpr int64_t kMostExpertMatrices = 200'000;
  int64_t count = 0;
  for (const StoredTensor& tensor : layout.tensors) {
    if (tensor.name.contains(".experts.")) count += tensor.shape[0];
  }
  require(count <= kMostExpertMatrices, "the experts have {} matrices, and a folder can hold {}", count,
          kMostExpertMatrices);
}

void as_conv1d(StoredTensor& taps) {
  transpose_matrix(taps);
  taps.shape.insert(taps.shape.begin() + 1, 1);
}

void arrange_gpt2(FileLayout& layout, const ConfigReader& /*config*/, const NamedTensors& present) {
  if (present.contains("wte.weight")) layout.rename("transformer.", "");
  layout.ignored.insert(layout.ignored.end(), {".attn.bias", ".attn.masked_bias"});  // The causal mask.
}

void arrange_kimi_linear(FileLayout& layout, const ConfigReader& /*config*/, const NamedTensors& present) {
  layout.rename({{".experts.gate_proj", ".experts.w1"},
                 {".experts.up_proj", ".experts.w3"},
                 {".experts.down_proj", ".experts.w2"}});
  if (any_name_has(present, ".block_sparse_moe.up_proj")) layout.rename(".mlp.", ".block_sparse_moe.");
  layout.change({"conv1d."}, as_conv1d);
  layout.change({".A_log"}, reshape_to({1, 1, -1, 1}));
}

void arrange_qwen3_5(FileLayout& layout, const ConfigReader& /*config*/, const NamedTensors& present) {
  layout.change({"conv1d."}, as_conv1d);
  layout.change({".A_log"}, reshape_to({-1}));
  if (any_name_has(present, "model.language_model.")) layout.rename("model.", "model.language_model.");
  layout.ignored.insert(layout.ignored.end(), {"model.visual.", "mtp."});
}

void arrange_rwkv7(FileLayout& layout, const ConfigReader& config, const NamedTensors& present) {
  if (any_name_has(present, ".attn.x_x")) {
    layout.stack({"attn.x_r", "attn.x_w", "attn.x_k", "attn.x_v", "attn.x_a", "attn.x_g"}, "attn.x_x");
  } else {
    layout.change({".attn.x_"}, reshape_to({1, 1, -1}));
  }
  const bool by_count = !config.has("head_dim") && config.mentions("head_dim") && config.has("num_heads");
  layout.change({".r_k"},
                reshape_to(by_count ? Shape{config.size("num_heads"), -1} : Shape{-1, config.size("head_dim", 64)}));
  layout.ignored.emplace_back("layers.0.attn.v_lora.");
}

void arrange_arwkv7(FileLayout& layout, const ConfigReader& config, const NamedTensors& /*present*/) {
  arrange_blinkdl_time_mix(layout, config.size("head_size", 64), "layers.0.self_attn.time_mixer.");
  layout.ignored.emplace_back(".time_mixer.x_g");
}

struct Arrangement {
  std::string_view model_type;
  void (*arrange)(FileLayout&, const ConfigReader&, const NamedTensors& present);
};

constexpr std::array kArrangements = {
    Arrangement{"gpt2", arrange_gpt2},
    Arrangement{"kimi_linear", arrange_kimi_linear},
    Arrangement{"qwen3_5_text", arrange_qwen3_5},
    Arrangement{"qwen3_5_moe_text", arrange_qwen3_5},
    Arrangement{"rwkv7", arrange_rwkv7},
    Arrangement{"rwkv_hybrid", arrange_arwkv7},
};

}  // namespace

FileLayout hugging_face_layout(const Architecture& architecture, const NamedTensors& present) {
  const Json json = architecture.config();
  const ConfigReader config(json);
  FileLayout layout = FileLayout::of(architecture);
  require_listable_experts(layout);
  const bool fused = any_name_has(present, ".experts.gate_up_proj");
  if (fused) fuse_experts(layout);
  const auto* special = std::ranges::find(kArrangements, config.text("model_type"), &Arrangement::model_type);
  if (special != kArrangements.end()) special->arrange(layout, config, present);
  if (!fused) layout.divide({".experts."}, separate_experts);
  layout.ignored.emplace_back(".rotary_emb.inv_freq");
  return layout;
}

void arrange_blinkdl_time_mix(FileLayout& layout, int64_t head_dim, std::string_view first_scope) {
  layout.change({".x_", ".k_k", ".k_a", ".lora.2.bias"}, reshape_to({1, 1, -1}));
  layout.change({".r_k"}, reshape_to({-1, head_dim}));
  layout.change({".lora.0.weight", ".lora.2.weight"}, transpose_matrix);
  layout.rename({{"_lora.lora.2.bias", "0"},
                 {"_lora.lora.0.weight", "1"},
                 {"_lora.lora.2.weight", "2"},
                 {".r_proj.", ".receptance."},
                 {".k_proj.", ".key."},
                 {".v_proj.", ".value."},
                 {".o_proj.", ".output."},
                 {".g_norm.", ".ln_x."}});
  for (const int factor : {0, 1, 2}) layout.ignored.push_back(fmt::format("{}v{}", first_scope, factor));
}

void add_unstated_sizes(Json& config, const NamedTensors& tensors) {
  constexpr auto kRanks =
      std::to_array<std::pair<const char*, std::string_view>>({{"decay_low_rank_dim", ".time_mixer.w1"},
                                                               {"a_low_rank_dim", ".time_mixer.a1"},
                                                               {"v_low_rank_dim", ".1.self_attn.time_mixer.v1"},
                                                               {"gate_low_rank_dim", ".time_mixer.g1"}});
  for (const auto& [name, tensor] : tensors) {
    for (const auto& [key, ending] : kRanks) {
      if (name.ends_with(ending) && config.is_object() && config[key].is_null()) config[key] = tensor.type.columns();
    }
  }
}

}  // namespace treadle
