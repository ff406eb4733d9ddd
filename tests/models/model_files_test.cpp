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
  };
  for (const auto& [changes, message] : cases) {
    EXPECT_THAT([&] { save_llama2c(tiny_model(changes), folder / "model.bin"); }, FailsWith(message));
  }
  EXPECT_TRUE(is_empty(folder.path()));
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
