#include "formats/llama2c.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/error.h"

namespace treadle {
namespace {

// A negative vocabulary says that the head is not tied.
using RawHeader = std::array<int32_t, 7>;

// Readers skip these tables, as they compute the turns themselves.
constexpr std::string_view kCosines = "freqs_cos";
constexpr std::string_view kSines = "freqs_sin";

// Calls `visit` with each tensor, in the file's order.
void for_each_tensor(const Llama2cHeader& header, const std::function<void(const NamedType&)>& visit) {
  const int64_t width = header.width;
  const int64_t head_dim = width / header.heads;
  const auto in_each_layer = [&](const char* name, const Shape& shape) {
    for (int64_t layer = 0; layer < header.layers; ++layer) {
      visit({"layers." + std::to_string(layer) + "." + name + ".weight", f32(shape)});
    }
  };
  visit({"tok_embeddings.weight", f32({header.vocab_size, width})});
  in_each_layer("attention_norm", {width});
  in_each_layer("attention.wq", {width, width});
  in_each_layer("attention.wk", {header.kv_heads * head_dim, width});
  in_each_layer("attention.wv", {header.kv_heads * head_dim, width});
  in_each_layer("attention.wo", {width, width});
  in_each_layer("ffn_norm", {width});
  in_each_layer("feed_forward.w1", {header.hidden_width, width});
  in_each_layer("feed_forward.w2", {width, header.hidden_width});
  in_each_layer("feed_forward.w3", {header.hidden_width, width});
  visit({"norm.weight", f32({width})});
  visit({std::string(kCosines), f32({header.context_length, head_dim / 2})});
  visit({std::string(kSines), f32({header.context_length, head_dim / 2})});
  if (!header.tied_head) visit({"output.weight", f32({header.vocab_size, width})});
}

bool is_turn_table(const NamedType& entry) { return entry.name == kCosines || entry.name == kSines; }

HostTensor turn_table(const NamedType& entry) {
  const int64_t pairs = entry.type.columns();
  std::vector<float> values;
  for (int64_t position = 0; position < entry.type.rows(); ++position) {
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const double angle = position * std::pow(kLlama2cRopeBase, -static_cast<double>(pair) / pairs);
      values.push_back(entry.name == kCosines ? std::cos(angle) : std::sin(angle));
    }
  }
  return HostTensor::from_floats(entry.type.shape, std::move(values));
}

Llama2cHeader read_header(std::string_view bytes) {
  constexpr int64_t kLargestSize = 1 << 24;
  constexpr int64_t kMostLayers = 1 << 12;
  require(!bytes.starts_with("24ka"), "it has llama2.c's newer header; export it with --version 0");
  RawHeader raw{};
  require(bytes.size() >= sizeof(raw), "it has only {} bytes", bytes.size());
  std::memcpy(raw.data(), bytes.data(), sizeof(raw));
  const Llama2cHeader header{raw[0], raw[1], raw[2], raw[3], raw[4], std::abs(int64_t{raw[5]}), raw[6], raw[5] > 0};
  const auto possible = [](int32_t size) { return size > 0 && size <= kLargestSize; };
  raw[5] = static_cast<int32_t>(header.vocab_size);
  require(std::ranges::all_of(raw, possible) && header.layers <= kMostLayers &&
              header.width % (2 * header.heads) == 0 && header.heads % header.kv_heads == 0,
          "its header gives the impossible sizes width {}, feed-forward {}, layers {}, heads {}, key-value heads {}, "
          "vocabulary {}, context {}",
          raw[0], raw[1], raw[2], raw[3], raw[4], raw[5], raw[6]);
  return header;
}

Llama2cFile parse(const std::shared_ptr<const MappedFile>& file) {
  Llama2cFile result{read_header(file->text())};
  std::span<const std::byte> rest = file->bytes().subspan(sizeof(RawHeader));
  for_each_tensor(result.header, [&](const NamedType& entry) {
    require(entry.type.bytes() <= std::ssize(rest), "it is cut short inside {}", entry.name);
    if (!is_turn_table(entry)) result.tensors[entry.name] = {entry.type, rest.data(), file};
    rest = rest.subspan(entry.type.bytes());
  });
  require(rest.empty(), "it is {} bytes longer than its header says", rest.size());
  return result;
}

}  // namespace

Llama2cFile read_llama2c(const Path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  try {
    return parse(file);
  } catch (const Error& error) {
    fail("cannot read {} as a llama2.c model: {}", path.string(), error.what());
  }
}

void write_llama2c(const Path& path, const Llama2cHeader& header, const TensorSource& source) {
  const std::array sizes = {header.width,         header.hidden_width,
                            header.layers,        header.heads,
                            header.kv_heads,      header.tied_head ? header.vocab_size : -header.vocab_size,
                            header.context_length};
  RawHeader raw{};
  std::ranges::copy(sizes, raw.begin());
  OutputFile file(path);
  file.write(std::as_bytes(std::span(raw)));
  for_each_tensor(header, [&](const NamedType& entry) {
    write_elements(file, entry,
                   [&](const std::string& name) { return is_turn_table(entry) ? turn_table(entry) : source(name); });
  });
  file.commit();
}

}  // namespace treadle
