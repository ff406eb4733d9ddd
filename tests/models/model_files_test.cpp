#include <nlohmann/json.hpp>
#include <regex>

#include "core/deferred_tensor.h"
#include "formats/safetensors.h"
#include "models/hugging_face.h"
#include "models/llama2c_model.h"
#include "models/stored_weights.h"
#include "models/tiny_model.h"

namespace treadle::test {
namespace {

using testing::ElementsAre;

void expect_same_weights(const Model& found, const Model& expected, float tolerance = 0) {
  ASSERT_EQ(found.weights.size(), expected.weights.size());
  for (const auto& [name, tensor] : expected.weights) {
    EXPECT_THAT(found.weights.at(name).to_floats(),
                testing::Pointwise(testing::FloatNear(tolerance), tensor.to_floats()))
        << name;
  }
}

void write_tensors(const Path& path, const NamedTensors& tensors) {
  std::vector<NamedType> entries;
  for (const auto& [name, tensor] : tensors) entries.push_back({name, tensor.type});
  write_safetensors(path, entries, [&](const std::string& name) { return tensors.at(name); });
}

class ModelFolder : public testing::Test {
 protected:
  ModelFolder() { save_hugging_face(model, folder.path(), DType::kF32); }

  auto loading_with(const NamedTensors& tensors) const {
    write_tensors(folder / "model.safetensors", tensors);
    return [this] { load_model(folder.path()); };
  }

  ScratchFolder folder;
  Model model = tiny_model(R"("tie_word_embeddings": true)");
};

TEST_F(ModelFolder, RoundTripsInEveryType) {
  model.end_tokens = {10};
  for (const auto& [dtype, tolerance] :
       {std::pair(DType::kF32, 0.0F), {DType::kBF16, 0x1p-8F}, {DType::kF16, 0x1p-11F}}) {
    save_hugging_face(model, folder.path(), dtype);
    const Model loaded = load_model(folder.path());
    expect_same_weights(loaded, model, tolerance);
    EXPECT_EQ(loaded.weights.begin()->second.type.dtype, dtype);
    EXPECT_EQ(loaded.require_tokenizer().vocab_size(), 257);
    EXPECT_THAT(loaded.end_tokens, ElementsAre(10, 256));
  }
}

TEST_F(ModelFolder, MayBeSharded) {
  NamedTensors first = model.weights;
  NamedTensors second;
  second.insert(first.extract("model.norm.weight"));
  std::filesystem::remove(folder / "model.safetensors");
  write_tensors(folder / "1.safetensors", first);
  write_tensors(folder / "2.safetensors", second);
  const Path index = folder / "model.safetensors.index.json";
  write_file(index, R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors", "c": "1.safetensors"}})");
  expect_same_weights(load_model(folder.path()), model);

  const auto loading = [&] { load_model(folder.path()); };
  write_tensors(folder / "1.safetensors", model.weights);
  EXPECT_THAT(loading, FailsWith("model.norm.weight in two shards"));
  write_file(index, R"({"weight_map": {"a": "../1.safetensors"}})");
  EXPECT_THAT(loading, FailsWith("not a file beside it"));
}

TEST_F(ModelFolder, NamesATensorThatIsMissingMisshapenOrExtra) {
  NamedTensors tensors = model.weights;
  tensors.erase("model.norm.weight");
  EXPECT_THAT(loading_with(tensors), FailsWith("lacks the tensor model.norm.weight"));
  tensors["model.norm.weight"] = HostTensor::from_floats({1}, {1});
  EXPECT_THAT(loading_with(tensors), FailsWith("model.norm.weight is f32[1], but the configuration needs f32[24]"));
  tensors = model.weights;
  tensors["model.layers.2.mlp.up_proj.weight"] = HostTensor::from_floats({1}, {1});
  EXPECT_THAT(loading_with(tensors), FailsWith("has the tensor model.layers.2.mlp.up_proj.weight"));
}

TEST_F(ModelFolder, MayRepeatATiedHeadButNotContradictIt) {
  NamedTensors tensors = model.weights;
  tensors["lm_head.weight"] = tensors.at("model.embed_tokens.weight");
  EXPECT_NO_THROW(loading_with(tensors)());
  tensors["lm_head.weight"] = tiny_model().weights.at("lm_head.weight");
  EXPECT_THAT(loading_with(tensors), FailsWith("lm_head.weight"));
}

TEST_F(ModelFolder, ABrokenTokenizerFailsOnlyWhenNeededOrAskedFor) {
  write_file(folder / "tokenizer.json", "{");
  const Model loaded = load_model(folder.path());
  EXPECT_THAT([&] { loaded.require_tokenizer(); }, FailsWith("tokenizer.json"));
  EXPECT_THAT([&] { load_model(folder.path(), folder / "tokenizer.json"); }, FailsWith("tokenizer.json"));
}

TEST_F(ModelFolder, ATokenizerMustFitTheVocabulary) {
  save_hugging_face(tiny_model(R"("vocab_size": 100)"), folder.path(), DType::kF32);
  EXPECT_THAT([&] { load_model(folder.path()).require_tokenizer(); }, FailsWith("257 tokens, but the model only 100"));
}

Model random_model(const Json& config) {
  const auto architecture = make_architecture(config, "the test");
  return {.architecture = architecture, .weights = random_weights(*architecture, 1)};
}

Model sized_model(std::string_view arch) { return random_model(config_for_size(arch, {300'000, 257, 64})); }

// Saves a model, and lets a test change the tensors as another writer would have.
class OtherWriter : public testing::Test {
 protected:
  void save(Model saved) {
    model = std::move(saved);
    save_hugging_face(model, folder.path(), DType::kF32);
    tensors = read_safetensors(folder / "model.safetensors").tensors;
  }

  void rename(const std::string& pattern, const std::string& replacement) {
    const std::regex expression(pattern);
    for (const auto& [name, tensor] : std::exchange(tensors, {})) {
      tensors[std::regex_replace(name, expression, replacement)] = tensor;
    }
  }

  void join(const std::vector<std::string>& names, const std::string& joined, Shape shape) {
    std::vector<float> values;
    for (const std::string& name : names) {
      std::ranges::copy(tensors.at(name).to_floats(), std::back_inserter(values));
      tensors.erase(name);
    }
    tensors[joined] = HostTensor::from_floats(std::move(shape), std::move(values));
  }

  // Also checks that the layout gives back the file's tensors, as it must for their gradients.
  void expect_it_loads() {
    write_tensors(folder / "model.safetensors", tensors);
    const Model loaded = load_model(folder.path());
    expect_same_weights(loaded, model);
    for (const StoredTensor& stored : loaded.layout.tensors) {
      const HostTensor again = stored_values(stored, [&](const std::string& name) { return loaded.weights.at(name); });
      EXPECT_EQ(again.type, tensors.at(stored.name).type) << stored.name;
      EXPECT_EQ(again.to_floats(), tensors.at(stored.name).to_floats()) << stored.name;
    }
  }

  ScratchFolder folder;
  Model model;
  NamedTensors tensors;
  HostTensor spare = HostTensor::from_floats({1}, {1});
};

TEST_F(OtherWriter, EveryArchitectureRoundTrips) {
  for (const char* arch : {"llama", "qwen2", "qwen3", "qwen3_moe", "gemma2", "transformer", "gpt2", "mlp", "rwkv7",
                           "arwkv7", "kda", "qwen3_5"}) {
    SCOPED_TRACE(arch);
    save(sized_model(arch));
    expect_it_loads();
  }
}

TEST_F(OtherWriter, Gpt2MayLackItsPrefixAndHoldItsMask) {
  save(sized_model("gpt2"));
  rename("^transformer.", "");
  tensors["h.0.attn.bias"] = tensors["h.0.attn.masked_bias"] = spare;
  tensors["lm_head.weight"] = tensors.at("wte.weight");
  expect_it_loads();
}

TEST_F(OtherWriter, Qwen35MayBeThePartOfAMultimodalModel) {
  save(sized_model("qwen3_5"));
  Json text = model.architecture->config();
  text["eos_token_id"] = 5;
  write_json(folder / "config.json", {{"model_type", "qwen3_5"}, {"text_config", text}});
  rename("^model.", "model.language_model.");
  tensors["model.visual.merger.norm.weight"] = tensors["mtp.fc.weight"] = spare;
  expect_it_loads();
  EXPECT_THAT(load_model(folder.path()).end_tokens, ElementsAre(5));
}

TEST_F(OtherWriter, KimisDenseMlpMayBeNamedAsTheSparseOne) {
  save(sized_model("kda"));
  rename(R"(\.mlp\.)", ".block_sparse_moe.");
  expect_it_loads();
}

TEST_F(OtherWriter, ExpertsMayBeFused) {
  save(tiny_model(R"("model_type": "qwen3_moe", "num_hidden_layers": 1, "num_experts": 2, "num_experts_per_tok": 1,
                     "moe_intermediate_size": 5)"));
  const std::string scope = "model.layers.0.mlp.experts.";
  join({scope + "0.gate_proj.weight", scope + "0.up_proj.weight", scope + "1.gate_proj.weight",
        scope + "1.up_proj.weight"},
       scope + "gate_up_proj", {2, 10, 24});
  join({scope + "0.down_proj.weight", scope + "1.down_proj.weight"}, scope + "down_proj", {2, 24, 5});
  expect_it_loads();
}

TEST_F(OtherWriter, Rwkv7MayStackItsShifts) {
  save(random_model(
      {{"model_type", "rwkv7"}, {"vocab_size", 9}, {"hidden_size", 12}, {"head_dim", 4}, {"num_hidden_layers", 1}}));
  const std::string scope = "model.layers.0.attn.";
  EXPECT_EQ(tensors.at(scope + "x_r").type, f32({1, 1, 12}));
  EXPECT_EQ(tensors.at(scope + "r_k").type, f32({3, 4}));
  join({scope + "x_r", scope + "x_w", scope + "x_k", scope + "x_v", scope + "x_a", scope + "x_g"}, scope + "x_x",
       {6, 12});
  tensors[scope + "v_lora.lora.0.weight"] = spare;
  expect_it_loads();
}

TEST_F(OtherWriter, Arwkv7MayLeaveItsRanksToTheTensors) {
  Json config = {{"model_type", "rwkv_hybrid"}, {"vocab_size", 9},       {"hidden_size", 12}, {"head_size", 4},
                 {"intermediate_size", 7},      {"num_hidden_layers", 2}};
  const Json unstated = config;
  config.update({{"decay_low_rank_dim", 2}, {"a_low_rank_dim", 3}, {"v_low_rank_dim", 5}});
  save(random_model(config));
  write_json(folder / "config.json", unstated);
  const std::string scope = "model.layers.0.self_attn.time_mixer.";
  EXPECT_EQ(tensors.at(scope + "w0").type, f32({1, 1, 12}));
  EXPECT_EQ(tensors.at(scope + "w1").type, f32({12, 2}));
  EXPECT_EQ(tensors.at(scope + "receptance.weight").type, f32({12, 12}));
  tensors[scope + "x_g"] = tensors[scope + "v1"] = spare;
  expect_it_loads();
}

TEST_F(ModelFolder, MayNotAskForBillionsOfExperts) {
  Json config = model.architecture->config();
  config.update({{"model_type", "qwen3_moe"}, {"num_experts", 1 << 24}, {"moe_intermediate_size", 1}});
  write_json(folder / "config.json", config);
  EXPECT_THAT(loading_with(model.weights), FailsWith("the experts have"));
}

TEST(Llama2cModel, RoundTripsWithAndWithoutATiedHead) {
  const ScratchFolder folder;
  for (const char* changes : {"", R"("tie_word_embeddings": true)"}) {
    const Model model = tiny_model(changes);
    save_llama2c(model, folder / "model.bin");
    expect_same_weights(load_model(folder / "model.bin"), model);
  }
}

TEST(Llama2cModel, RefusesWhatTheFormatCannotHold) {
  const ScratchFolder folder;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("rope_theta": 500000)", "rope_theta"},
      {R"("rope_scaling": {"type": "linear", "factor": 2})", "rope_scaling"},
      {R"("rms_norm_eps": 1e-6)", "rms_norm_eps"},
      {R"("head_dim": 8)", "head_dim"},
      {R"("mlp_bias": true)", "biases"},
      {R"("model_type": "mistral", "sliding_window": 8)", "sliding_window"},
      {R"("model_type": "qwen2")", "only Llama models with SiLU, and this is qwen2"},
  };
  for (const auto& [changes, message] : cases) {
    EXPECT_THAT([&] { save_llama2c(tiny_model(changes), folder / "model.bin"); }, FailsWith(message));
  }
  EXPECT_TRUE(is_empty(folder.path()));
}

TEST(FileLayout, CopiesOnlyWhatItRearranges) {
  const Model model = tiny_model();
  FileLayout layout = FileLayout::of(*model.architecture);
  layout.change({".q_proj."}, pair_rope_rows(6));
  const Weights weights = take_weights(*model.architecture, layout, model.weights, "the test");
  for (const auto& [name, tensor] : weights) {
    EXPECT_EQ(tensor.data == model.weights.at(name).data, !name.ends_with("q_proj.weight")) << name;
  }
}

TEST(DeferredTensor, IsFilledWhenReadAndAgainAfterRelease) {
  int fills = 0;
  const HostTensor tensor = deferred_tensor(f32({2}), [&](std::byte* out) {
    ++fills;
    encode_floats(std::array{1.0F, 2.0F}, DType::kF32, out);
  });
  tensor.release();
  EXPECT_EQ(fills, 0);
  EXPECT_THAT(tensor.to_floats(), ElementsAre(1, 2));
  HostTensor{f32({1}), tensor.data, tensor.memory}.release();
  EXPECT_THAT(tensor.to_floats(), ElementsAre(1, 2));
  EXPECT_EQ(fills, 1);
  tensor.release();
  EXPECT_THAT(tensor.to_floats(), ElementsAre(1, 2));
  EXPECT_EQ(fills, 2);
}

TEST(FileLayout, PutsRowsThatTurnTogetherSideBySide) {
  const HostTensor rows = HostTensor::from_floats({12, 1}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  StoredTensor stored{"wq", {12, 1}, {{"q", View::whole({12, 1})}}};
  pair_rope_rows(6)(stored);
  EXPECT_THAT(stored_values(stored, [&](const std::string& /*name*/) { return HostTensor(rows); }).to_floats(),
              ElementsAre(0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11));
}

}  // namespace
}  // namespace treadle::test
