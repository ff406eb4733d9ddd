#include "models/gguf_mix.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/names.h"

namespace treadle {
namespace {

constexpr auto kGgufMixes = std::to_array<GgufMix>({
    {"f32", 0, DType::kF32},
    {"bf16", 32, DType::kBF16},
    {"f16", 1, DType::kF16},
    {"q8_0", 7, DType::kQ8_0},
    {"q6_k", 18, DType::kQ6_K},
    {"q5_k_m", 17, DType::kQ5_K, MixSize::kMedium},
    {"q5_k_s", 16, DType::kQ5_K},
    {"q5_1", 9, DType::kQ5_1},
    {"q5_0", 8, DType::kQ5_0},
    {"q4_k_m", 15, DType::kQ4_K, MixSize::kMedium},
    {"q4_k_s", 14, DType::kQ4_K, MixSize::kSmall},
    {"q4_1", 3, DType::kQ4_1},
    {"q4_0", 2, DType::kQ4_0},
    {"tq2_0", 37, DType::kTQ2_0},
});

bool is_named(const NamedType& entry, std::initializer_list<std::string_view> patterns) {
  return std::ranges::any_of(patterns, [&](auto pattern) { return entry.name.contains(pattern); });
}

// llama.cpp multiplies these element by element, or routes by them.
bool needs_f32(const NamedType& entry) {
  return entry.type.rows() == 1 || !entry.name.ends_with(".weight") ||
         is_named(entry, {"ffn_gate_inp", "position_embd", "ssm_conv1d", "_lerp_"});
}

bool is_low_rank_factor(const NamedType& entry) {
  return is_named(entry, {"time_mix_"}) && is_named(entry, {"1.weight", "2.weight"});
}

bool makes_values(const NamedType& entry) { return is_named(entry, {"attn_v.", "attn_qkv."}); }

// The first and the last eighth, and every third between them.
bool gets_six_bits(int64_t index, int64_t count) {
  return index < count / 8 || index >= 7 * count / 8 || (index - count / 8) % 3 == 2;
}

// The next encoding that loses no more, until a row is whole blocks.
DType fitting(DType dtype, int64_t columns) {
  using enum DType;
  if (columns % block_elements(dtype) == 0) return dtype;
  for (const auto& [wide, narrow] : {std::pair{kQ4_K, kQ5_0}, {kQ5_K, kQ5_1}, {kQ6_K, kQ8_0}, {kTQ2_0, kQ4_0}}) {
    if (dtype == wide) return fitting(narrow, columns);
  }
  return kF16;
}

struct MixChooser {
  const GgufMix& mix;
  int64_t layers;
  bool eight_experts;  // Attention is then so small a share that more bits cost little.
  std::string_view head;
  int64_t value_matrices;
  int64_t next_value_matrix = 0;

  DType for_values(int64_t index) const {
    constexpr int64_t kLayersOf70B = 80;
    if (eight_experts) return DType::kQ8_0;
    if (mix.size == MixSize::kMedium && gets_six_bits(index, value_matrices)) return DType::kQ6_K;
    const bool raised = (mix.size == MixSize::kSmall && index < 4) || layers == kLayersOf70B;
    return raised && mix.usual == DType::kQ4_K ? DType::kQ5_K : mix.usual;
  }

  DType for_down_projection(int64_t layer) const {
    if (mix.size == MixSize::kMedium && gets_six_bits(layer, layers)) return DType::kQ6_K;
    return mix.size == MixSize::kSmall && layer < layers / 8 ? DType::kQ5_K : mix.usual;
  }

  DType operator()(const NamedType& matrix) {
    using enum DType;
    if (!is_quantized(mix.usual)) return mix.usual;
    if (is_low_rank_factor(matrix)) return kF16;
    if (matrix.name == head) return mix.usual == kQ8_0 ? kQ8_0 : kQ6_K;
    if (matrix.name == "token_embd.weight") return mix.usual == kTQ2_0 ? kQ4_K : mix.usual;
    if (makes_values(matrix)) return for_values(next_value_matrix++);
    if (is_named(matrix, {"ffn_down"}))
      return for_down_projection(std::stoi(matrix.name.substr(matrix.name.find('.') + 1)));
    if (eight_experts && is_named(matrix, {"attn_k."})) return kQ8_0;
    if (eight_experts && is_named(matrix, {"attn_output."}) && mix.usual == kQ4_K) return kQ5_K;
    return mix.usual;
  }
};

}  // namespace

const GgufMix& find_gguf_mix(std::string_view name) {
  std::array<std::string_view, kGgufMixes.size()> names;
  std::ranges::transform(kGgufMixes, names.begin(), &GgufMix::name);
  std::string lower(name);  // Files and the Hub spell them in capitals.
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return kGgufMixes[find_name(lower, names, "type")];
}

void choose_encodings(std::span<NamedType> entries, const GgufMix* mix, int64_t layers, int64_t experts) {
  for (NamedType& entry : entries) {
    if (needs_f32(entry)) entry.type.dtype = DType::kF32;
  }
  if (mix == nullptr) return;
  const bool tied = !std::ranges::contains(entries, "output.weight", &NamedType::name);
  const auto is_value_matrix = [](const NamedType& entry) { return makes_values(entry) && !needs_f32(entry); };
  MixChooser choose{*mix, layers, experts == 8, tied ? "token_embd.weight" : "output.weight",
                    std::ranges::count_if(entries, is_value_matrix)};
  for (NamedType& entry : entries) {
    if (!needs_f32(entry)) entry.type.dtype = fitting(choose(entry), entry.type.columns());
  }
}

}  // namespace treadle
