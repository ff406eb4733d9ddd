#include "models/rwkv_pth.h"

#include <nlohmann/json.hpp>

#include "formats/torch_archive.h"
#include "models/hugging_face_layouts.h"
#include "models/stored_weights.h"
#include "text/tokenizer_files.h"

namespace treadle {
namespace {

Json rwkv7_from_shapes(const NamedTensors& tensors, const std::string& origin) {
  require(!tensors.contains("blocks.0.att.time_decay"), "{} is an RWKV older than 7, which is not supported", origin);
  require(tensors.contains("blocks.0.att.r_k"),
          "{} is a PyTorch archive, but not of RWKV-7; for any other model, give the folder with its config.json",
          origin);
  const auto type = [&](const std::string& name) {
    require(tensors.contains(name), "{} lacks the tensor {}, which RWKV-7 has", origin, name);
    return tensors.at(name).type;
  };
  int64_t layers = 1;
  while (tensors.contains(fmt::format("blocks.{}.att.r_k", layers))) ++layers;
  Json config = {{"model_type", "rwkv7"},
                 {"vocab_size", type("emb.weight").rows()},
                 {"hidden_size", type("emb.weight").columns()},
                 {"intermediate_size", type("blocks.0.ffn.key.weight").rows()},
                 {"num_hidden_layers", layers},
                 {"head_dim", type("blocks.0.att.r_k").columns()},
                 {"decay_low_rank_dim", type("blocks.0.att.w1").columns()},
                 {"a_low_rank_dim", type("blocks.0.att.a1").columns()},
                 {"gate_low_rank_dim", type("blocks.0.att.g1").columns()},
                 {"norm_eps", 1e-5},
                 {"tie_word_embeddings", false}};
  if (layers > 1) config["v_low_rank_dim"] = type("blocks.1.att.v1").columns();
  return config;
}

FileLayout rwkv_pth_layout(const Architecture& architecture, int64_t head_dim) {
  FileLayout layout = FileLayout::of(architecture);
  layout.rename(
      {{"model.layers.", "blocks."}, {"model.embeddings.", "emb."}, {"model.norm.", "ln_out."}, {"lm_head.", "head."}});
  layout.rename({{".pre_norm.", ".ln0."}, {".attn_norm.", ".ln1."}, {".ffn_norm.", ".ln2."}, {".attn.", ".att."}});
  arrange_blinkdl_time_mix(layout, head_dim, "blocks.0.att.");
  return layout;
}

}  // namespace

Model load_rwkv_pth(const Path& file) {
  constexpr Token kEndOfDocument = 0;
  NamedTensors tensors = read_torch_archive(file);
  const Json config = rwkv7_from_shapes(tensors, file.string());
  Model model{.architecture = make_architecture(config, file.string()), .end_tokens = {kEndOfDocument}};
  model.layout = rwkv_pth_layout(*model.architecture, config.at("head_dim").get<int64_t>());
  model.weights = take_weights(*model.architecture, model.layout, std::move(tensors), file.string());
  return model;
}

Path rwkv_pth_tokenizer_path(const Path& file) { return file.parent_path() / kWorldFile; }

}  // namespace treadle
