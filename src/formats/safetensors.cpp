#include "formats/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <nlohmann/json.hpp>
#include <tuple>

#include "core/arithmetic.h"
#include "core/error.h"

namespace treadle {
namespace {

// Not the order-keeping Json, which is slow with thousands of keys. It is never copied or printed after parsing, as
// both would recurse as deep as the file asks.
using Header = nlohmann::json;

constexpr std::string_view kMetadataKey = "__metadata__";
constexpr std::array<std::string_view, 4> kTypeNames = {"F32", "BF16", "F16", "I32"};  // By DType.
constexpr uint64_t kLengthBytes = sizeof(uint64_t);
constexpr uint64_t kLargestHeader = 16 << 20;  // Room for about 100,000 tensors.

// A tensor's bytes, from the end of the header.
struct Extent {
  int64_t begin;
  int64_t end;
  std::string_view name;
};

const Header& field(const Header& entry, const char* key, Header::value_t type, std::string_view name) {
  const auto found = entry.find(key);
  require(found != entry.end() && found->type() == type, "tensor {} has no valid \"{}\"", name, key);
  return *found;
}

std::vector<int64_t> read_sizes(const Header& entry, const char* key, std::string_view name) {
  std::vector<int64_t> sizes;
  for (const Header& size : field(entry, key, Header::value_t::array, name)) {
    require(size.is_number_unsigned() && size.get<int64_t>() >= 0, "tensor {} has no valid \"{}\"", name, key);
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

TensorType read_type(const Header& entry, std::string_view name) {
  const auto& type_name = field(entry, "dtype", Header::value_t::string, name).get_ref<const std::string&>();
  const auto* known = std::ranges::find(kTypeNames, type_name);
  require(known != kTypeNames.end(), "tensor {} has the type {}; only F32, BF16, F16 and I32 are supported", name,
          type_name);
  TensorType type{static_cast<DType>(known - kTypeNames.begin()), read_sizes(entry, "shape", name)};
  int64_t bytes = element_bytes(type.dtype);
  for (const int64_t size : type.shape) {
    require(!__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes), "tensor {} is impossibly large", name);
  }
  return type;
}

Metadata read_metadata(const Header& entry) {
  Metadata metadata;
  require(entry.is_object() || entry.is_null(), "its metadata is not an object");
  for (auto item = entry.begin(); item != entry.end(); ++item) {
    require(item->is_string(), "its metadata \"{}\" is not a string", item.key());
    metadata[item.key()] = item->get<std::string>();
  }
  return metadata;
}

void require_tiling(std::vector<Extent> extents, int64_t size) {
  std::ranges::sort(extents, {}, [](const Extent& extent) { return std::tie(extent.begin, extent.end); });
  int64_t end = 0;
  for (const Extent& extent : extents) {
    require(extent.begin == end, "tensor {} {}", extent.name,
            extent.begin < end ? "overlaps another" : "follows a gap");
    end = extent.end;
  }
  require(end == size, "{} bytes follow its last tensor", size - end);
}

Safetensors parse_safetensors(const std::shared_ptr<const MappedFile>& file) {
  const std::string_view text = file->text();
  uint64_t length = 0;
  require(text.size() > kLengthBytes, "it has only {} bytes", text.size());
  std::memcpy(&length, text.data(), kLengthBytes);
  require(length <= kLargestHeader, "it does not start with a header's length; if it is a Git LFS pointer, fetch it");
  require(length <= text.size() - kLengthBytes, "it is cut short inside its header");
  const Header header = Header::parse(text.substr(kLengthBytes, length), nullptr, /*allow_exceptions=*/false);
  require(header.is_object(), "its header is not a JSON object");

  const std::span<const std::byte> data = file->bytes().subspan(kLengthBytes + length);
  Safetensors result;
  std::vector<Extent> extents;
  for (auto entry = header.begin(); entry != header.end(); ++entry) {
    const std::string& name = entry.key();
    if (name == kMetadataKey) {
      result.metadata = read_metadata(*entry);
      continue;
    }
    const TensorType type = read_type(*entry, name);
    const std::vector<int64_t> offsets = read_sizes(*entry, "data_offsets", name);
    require(offsets.size() == 2 && offsets[1] - offsets[0] == type.bytes(),
            "the offsets of tensor {} do not span the {} bytes of {}", name, type.bytes(), format_as(type));
    require(offsets[1] <= std::ssize(data), "it is cut short: tensor {} needs {} more bytes", name,
            offsets[1] - std::ssize(data));
    result.tensors[name] = {type, data.data() + offsets[0], file};
    extents.push_back({offsets[0], offsets[1], name});
  }
  require_tiling(std::move(extents), std::ssize(data));
  return result;
}

}  // namespace

Safetensors read_safetensors(const Path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  try {
    return parse_safetensors(file);
  } catch (const Error& error) {
    fail("cannot read {} as safetensors: {}", path.string(), error.what());
  }
}

void write_safetensors(const Path& path, std::span<const NamedType> entries, const TensorSource& source,
                       const Metadata& metadata) {
  Header header = Header::object();
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  for (int64_t offset = 0; const auto& [name, type] : entries) {
    header[name] = {{"dtype", kTypeNames[static_cast<size_t>(type.dtype)]},
                    {"shape", type.shape},
                    {"data_offsets", {offset, offset + type.bytes()}}};
    offset += type.bytes();
  }
  constexpr int64_t kAlignment = 64;  // Of the first tensor, so that a mapped file can be read in whole cache lines.
  std::string text = header.dump(-1, ' ', false, Header::error_handler_t::replace);
  const uint64_t length = round_up(kLengthBytes + text.size(), kAlignment) - kLengthBytes;
  text.resize(length, ' ');

  OutputFile file(path);
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(text);
  for (const NamedType& entry : entries) write_elements(file, entry, source);
  file.commit();
}

}  // namespace treadle
