#include "generate/state_file.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>

#include "formats/safetensors.h"
#include "models/adapter.h"

namespace treadle {
namespace {

constexpr std::string_view kStateFormat = "treadle-state";
constexpr std::string_view kStateVersion = "1";
constexpr std::string_view kCachePrefix = "cache.";
constexpr std::string_view kStatePrefix = "state.";

// Guards against accidents only. Changing any one 8-byte word changes it.
class Digest {
 public:
  void add(std::span<const std::byte> bytes) {
    add_word(bytes.size());
    uint64_t word = 0;
    for (; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      add_word(word);
    }
    for (const std::byte byte : bytes) add_word(static_cast<uint64_t>(byte));
  }
  void add(std::string_view text) { add(std::as_bytes(std::span(text))); }
  std::string text() const { return fmt::format("{:016x}", sum_); }

 private:
  void add_word(uint64_t word) { sum_ += Random(word).bits(words_++); }

  uint64_t sum_ = 0;
  uint64_t words_ = 0;
};

// Of the configuration, and of a few stretches of each parameter, so that it costs the same at any width.
std::string fingerprint(const Model& model) {
  constexpr int64_t kStretches = 16;
  constexpr int64_t kStretchFloats = 256;
  // These change no state, and a copy of the model may have others.
  constexpr std::array kIgnoredKeys = {"_name_or_path", "architectures",        "bos_token_id",
                                       "dtype",         "eos_token_id",         "pad_token_id",
                                       "torch_dtype",   "transformers_version", "use_cache"};
  nlohmann::json config = nlohmann::json::parse(json_text(model.architecture->config()));  // Its keys are sorted.
  for (const char* key : kIgnoredKeys) config.erase(key);
  Digest digest;
  digest.add(config.dump());
  if (model.adapter) {
    for (const auto& [name, form] : model.adapter->tuning.low_ranks) digest.add(fmt::format("{}", form.scale));
  }
  for (const auto& [name, weight] : model.weights) {
    const int64_t size = weight.type.size();
    std::vector<float> values(std::min(size, kStretchFloats));
    for (int64_t stretch = 0; stretch < kStretches; ++stretch) {
      weight.read(stretch * (size - std::ssize(values)) / (kStretches - 1), values);
      digest.add(std::as_bytes(std::span(values)));
    }
  }
  return digest.text();
}

std::string checksum(const Safetensors& file) {
  Digest digest;
  for (const auto& [key, value] : file.metadata) {
    if (key != "checksum") digest.add(key + "=" + value);
  }
  for (const auto& [name, tensor] : file.tensors) {
    digest.add(name + "=" + format_as(tensor.type));
    digest.add(tensor.bytes());
  }
  return digest.text();
}

int64_t read_count(Metadata& metadata, const std::string& key, int64_t most) {
  const std::string& text = metadata[key];
  int64_t count = -1;
  const char* end = text.data() + text.size();
  require(std::from_chars(text.data(), end, count).ptr == end && count >= 0 && count <= most,
          "it is damaged: its \"{}\" is not a number from 0 to {}", key, most);
  return count;
}

template <class T>
std::vector<T> read_list(const NamedTensors& tensors, const std::string& name, DType dtype) {
  const auto found = tensors.find(name);
  require(found != tensors.end() && found->second.type.dtype == dtype, "it is damaged: it has no {} tensor \"{}\"",
          dtype, name);
  std::vector<T> values(found->second.type.size());
  std::ranges::copy(found->second.bytes(), std::as_writable_bytes(std::span(values)).begin());
  return values;
}

SavedState parse_state(Safetensors file, const Model& model) {
  Metadata& metadata = file.metadata;
  require(metadata["format"] == kStateFormat, "it was not written by --save-state");
  require(metadata["version"] == kStateVersion, "its format has version \"{}\", and this program reads version {}",
          metadata["version"], kStateVersion);
  require(metadata["checksum"] == checksum(file), "it is damaged: its checksum does not match");
  require(metadata["model"] == fingerprint(model), "it is of a model with other weights or another configuration ({})",
          metadata["architecture"]);

  Snapshot snapshot{read_count(metadata, "length", kLongestSequence)};
  for (const auto& [name, tensor] : file.tensors) {
    if (name.starts_with(kCachePrefix)) snapshot.caches[name.substr(kCachePrefix.size())] = tensor;
    if (name.starts_with(kStatePrefix)) snapshot.states[name.substr(kStatePrefix.size())] = tensor;
  }
  const std::vector<int32_t> held = read_list<int32_t>(file.tensors, "held", DType::kI32);
  Bookmark bookmark{.unfed = read_list<Token>(file.tensors, "unfed", DType::kI32),
                    .logits = read_list<float>(file.tensors, "logits", DType::kF32),
                    .recent = read_list<Token>(file.tensors, "recent", DType::kI32),
                    .held = {held.begin(), held.end()},
                    .has_text = read_count(metadata, "has_text", 1) == 1,
                    .sampled = read_count(metadata, "sampled", kLongestSequence)};
  require(!bookmark.unfed.empty() || std::ssize(bookmark.logits) == model.architecture->vocab_size(),
          "it is damaged: it has neither unfed tokens nor a logit for each token");
  return {std::move(snapshot), std::move(bookmark)};
}

}  // namespace

void write_state(const Path& path, const Model& model, const SavedState& state) {
  const auto& [snapshot, bookmark] = state;
  std::vector<int32_t> held;
  for (const char byte : bookmark.held) held.push_back(static_cast<unsigned char>(byte));
  Safetensors file{.tensors = {{"unfed", HostTensor::from_ints({std::ssize(bookmark.unfed)}, bookmark.unfed)},
                               {"logits", HostTensor::from_floats({std::ssize(bookmark.logits)}, bookmark.logits)},
                               {"recent", HostTensor::from_ints({std::ssize(bookmark.recent)}, bookmark.recent)},
                               {"held", HostTensor::from_ints({std::ssize(held)}, held)}},
                   .metadata = {{"format", std::string(kStateFormat)},
                                {"version", std::string(kStateVersion)},
                                {"architecture", model.architecture->summary()},
                                {"model", fingerprint(model)},
                                {"length", std::to_string(snapshot.length)},
                                {"has_text", bookmark.has_text ? "1" : "0"},
                                {"sampled", std::to_string(bookmark.sampled)}}};
  for (const auto& [name, tensor] : snapshot.caches) file.tensors[std::string(kCachePrefix) + name] = tensor;
  for (const auto& [name, tensor] : snapshot.states) file.tensors[std::string(kStatePrefix) + name] = tensor;
  file.metadata["checksum"] = checksum(file);

  std::vector<NamedType> entries;
  for (const auto& [name, tensor] : file.tensors) entries.push_back({name, tensor.type});
  write_safetensors(path, entries, [&](const std::string& name) { return file.tensors.at(name); }, file.metadata);
}

SavedState read_state(const Path& path, const Model& model) {
  Safetensors file = read_safetensors(path);
  try {
    return parse_state(std::move(file), model);
  } catch (const Error& error) {
    fail("cannot go on from {}: {}", path.string(), error.what());
  }
}

}  // namespace treadle
