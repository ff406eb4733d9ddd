// Adapters' folders as PEFT reads and writes them.
#pragma once

#include "models/adapter.h"

namespace treadle {

inline constexpr std::string_view kAdapterConfigFile = "adapter_config.json";
inline constexpr std::string_view kAdapterWeightsFile = "adapter_model.safetensors";
inline constexpr std::string_view kTorchAdapterFile = "adapter_model.bin";
inline constexpr std::string_view kTunedStateFile = "state.pth";

bool is_adapter_folder(const Path& path);
// As the folder names it.
std::string adapter_base_name(const Path& folder);

Adapter load_adapter_folder(const Path& folder, const Model& base);
// Of a model that has an adapter, with its tokenizer. Each file is replaced atomically. PEFT has no type for a tuned
// state, so that is a file in RWKV-PEFT's layout beside a configuration that only names the base.
void save_adapter_folder(const Model& model, const Path& folder);

}  // namespace treadle
