#include "formats/gguf.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/arithmetic.h"
#include "core/error.h"
#include "formats/gguf_types.h"

namespace treadle {
namespace {

// Each is far above what any model has, and bounds the work that a damaged header can ask for.
constexpr uint64_t kMostKeys = 1 << 12;
constexpr uint64_t kMostTensors = 1 << 17;
constexpr uint64_t kLongestArray = 1 << 22;
constexpr uint64_t kLongestName = 1 << 10;

// Reads the header's fields in turn.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  const char* position() const { return rest_.data(); }

  std::string_view take(uint64_t size) {
    require(size <= rest_.size(), "it is cut short inside its header");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class T>
  T number() {
    T value;
    take(sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }

  uint64_t count(uint64_t most, std::string_view what) {
    const auto value = number<uint64_t>();
    require(value <= most, "it claims {} {}, and the limit is {}", value, what, most);
    return value;
  }

  std::string_view text() { return take(number<uint64_t>()); }

  std::string_view name() {
    const std::string_view name = take(count(kLongestName, "bytes in a name"));
    require(std::ranges::none_of(name, [](unsigned char byte) { return byte < ' ' || byte > '~'; }),
            "it has a name that is not printable ASCII");
    return name;
  }

 private:
  std::string_view rest_;
};

template <class T>
Json decode_number(Cursor& cursor) {
  return cursor.number<T>();
}

// As the shortest decimal that rounds to it, which is what its writer started from: 1e-5, not 9.99999974e-6.
Json decode_float(Cursor& cursor) { return std::strtod(fmt::to_string(cursor.number<float>()).c_str(), nullptr); }

struct ValueType {
  uint64_t bytes;  // Zero for text.
  Json (*decode)(Cursor&);
};

constexpr uint32_t kArrayType = 9;
constexpr auto kValueTypes = std::to_array<ValueType>({
    {1, decode_number<uint8_t>},
    {1, decode_number<int8_t>},
    {2, decode_number<uint16_t>},
    {2, decode_number<int16_t>},
    {4, decode_number<uint32_t>},
    {4, decode_number<int32_t>},
    {4, decode_float},
    {1, [](Cursor& cursor) { return Json(cursor.number<uint8_t>() != 0); }},
    {0, [](Cursor& cursor) { return Json(cursor.text()); }},
    {},  // kArrayType
    {8, decode_number<uint64_t>},
    {8, decode_number<int64_t>},
    {8, decode_number<double>},
});

// What comes before a value's elements.
struct ValueHead {
  ValueType type;
  bool is_array;
  uint64_t count;
};

ValueHead read_value_head(Cursor& cursor, std::string_view key) {
  auto type = cursor.number<uint32_t>();
  const bool is_array = type == kArrayType;
  if (is_array) type = cursor.number<uint32_t>();
  require(type != kArrayType, "{} is an array of arrays, which is not supported", key);
  require(type < kValueTypes.size(), "{} has the unknown type {}", key, type);
  return {kValueTypes[type], is_array, is_array ? cursor.count(kLongestArray, "elements in an array") : 1};
}

std::string_view take_value(Cursor& cursor, std::string_view key) {
  const char* start = cursor.position();
  const ValueHead head = read_value_head(cursor, key);
  cursor.take(head.count * head.type.bytes);
  for (uint64_t i = 0; head.type.bytes == 0 && i < head.count; ++i) cursor.text();
  return {start, cursor.position()};
}

Json decode_value(std::string_view encoded, std::string_view key) {
  Cursor cursor(encoded);
  const ValueHead head = read_value_head(cursor, key);
  if (!head.is_array) return head.type.decode(cursor);
  Json array = Json::array();
  for (uint64_t i = 0; i < head.count; ++i) array.push_back(head.type.decode(cursor));
  return array;
}

DType read_ggml_type(Cursor& cursor, std::string_view tensor) {
  const auto id = cursor.number<uint32_t>();
  const auto* type = std::ranges::find(kGgmlTypes, id, &GgmlType::id);
  require(type != kGgmlTypes.end(), "tensor {} has the unknown type {}", tensor, id);
  if (type->dtype) return *type->dtype;
  std::vector<std::string_view> supported;
  for (const GgmlType& other : kGgmlTypes) {
    if (other.dtype) supported.push_back(other.name);
  }
  fail("tensor {} has the type {}; only {} are supported", tensor, type->name,
       fmt::to_string(fmt::join(supported, ", ")));
}

Shape read_ggml_shape(Cursor& cursor, std::string_view tensor) {
  constexpr uint32_t kMostAxes = 4;
  const auto axes = cursor.number<uint32_t>();
  require(axes <= kMostAxes, "tensor {} has {} dimensions, and the limit is {}", tensor, axes, kMostAxes);
  Shape shape(axes);
  int64_t bytes = sizeof(float);
  for (int64_t& size : shape) {
    size = cursor.number<int64_t>();
    require(size != 0, "tensor {} has a dimension of zero", tensor);
    require(size > 0 && !__builtin_mul_overflow(bytes, size, &bytes), "tensor {} is impossibly large", tensor);
  }
  std::ranges::reverse(shape);
  return shape;
}

struct TensorEntry {
  std::string_view name;
  TensorType type;
  uint64_t offset;  // From the end of the padded header.
};

TensorEntry read_tensor_entry(Cursor& cursor) {
  const std::string_view name = cursor.name();
  Shape shape = read_ggml_shape(cursor, name);
  const DType dtype = read_ggml_type(cursor, name);
  const TensorType type{dtype, std::move(shape)};
  require(type.columns() % block_elements(dtype) == 0, "tensor {} is {}, whose rows are not whole blocks of {}", name,
          format_as(type), block_elements(dtype));
  return {name, type, cursor.number<uint64_t>()};
}

void read_magic_and_version(Cursor& cursor) {
  require(cursor.take(kGgufMagic.size()) == kGgufMagic, "it does not start with \"GGUF\"");
  const auto version = cursor.number<uint32_t>();
  require(version == 0 || version % 0x1000000 != 0, "it is big-endian, which is not supported");
  require(version == 2 || version == 3, "it is of version {}; only 2 and 3 are supported", version);
}

int64_t alignment_of(const Json& general) {
  const Json value = general.value("alignment", Json(kGgufAlignment));
  require(value.is_number_integer() && value >= 1 && value <= 1 << 30 && std::has_single_bit(value.get<uint32_t>()),
          "its general.alignment is not a power of two");
  return value.get<int64_t>();
}

// A key under "split.", or `fallback` in a file that is whole.
int64_t split_number(const Json& split, const char* key, int64_t fallback) {
  const Json value = split.value(key, Json(fallback));
  require(value.is_number_integer() && value >= 0 && value <= kMostTensors, "its split.{} is not a count", key);
  return value.get<int64_t>();
}

std::string part_ending(int64_t index, int64_t count) { return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count); }

}  // namespace

Gguf::Gguf(const Path& path, Extent extent) : file_(std::make_shared<const MappedFile>(path)) {
  try {
    parse(extent);
    if (extent == Extent::kAllParts) add_other_parts(path.string());
  } catch (const Error& error) {
    fail("cannot read {} as GGUF: {}", path.string(), error.what());
  }
}

void Gguf::add_other_parts(const std::string& path) {
  const Json split = metadata("split.");
  const int64_t count = split_number(split, "count", 1);
  if (count <= 1) return;
  const std::string ending = part_ending(0, count);
  require(split_number(split, "no", 0) == 0 && path.ends_with(ending),
          "it is a part of a split model; give the first, whose name must end in {}", ending);
  for (int64_t index = 1; index < count; ++index) {
    const std::string name = path.substr(0, path.size() - ending.size()) + part_ending(index, count);
    require(exists(Path(name)), "its part {} is missing", name);
    Gguf part(name, Extent::kOnePart);
    const Json place = part.metadata("split.");
    require(split_number(place, "no", 0) == index && split_number(place, "count", 1) == count,
            "{} is not its part {} of {}", name, index + 1, count);
    tensors_.merge(part.tensors_);
    if (!part.tensors_.empty()) fail("it has the tensor {} in two parts", part.tensors_.begin()->first);
  }
  const int64_t stated = split_number(split, "tensors.count", std::ssize(tensors_));
  require(stated == std::ssize(tensors_), "its parts have {} tensors, and should have {}", tensors_.size(), stated);
}

void Gguf::parse(Extent extent) {
  Cursor cursor(file_->text());
  read_magic_and_version(cursor);
  const uint64_t tensor_count = cursor.count(kMostTensors, "tensors");
  for (uint64_t keys = cursor.count(kMostKeys, "keys"); keys > 0; --keys) {
    const std::string_view key = cursor.name();
    require(encoded_values_.emplace(key, take_value(cursor, key)).second, "it has the key {} twice", key);
  }
  if (extent == Extent::kMetadata) return;
  std::vector<TensorEntry> entries(tensor_count);
  for (TensorEntry& entry : entries) entry = read_tensor_entry(cursor);

  const int64_t alignment = alignment_of(metadata("general."));
  const size_t start = round_up(cursor.position() - file_->text().data(), alignment);
  const std::span<const std::byte> data = file_->bytes().subspan(std::min(start, file_->bytes().size()));
  std::ranges::stable_sort(entries, {}, &TensorEntry::offset);
  for (uint64_t end = 0; const auto& [name, type, offset] : entries) {
    require(offset % alignment == 0, "tensor {} is not aligned to {} bytes", name, alignment);
    require(offset >= end, "tensor {} overlaps another", name);
    end = offset + type.bytes();
    require(offset <= data.size() && end <= data.size(), "it is cut short: tensor {} goes past its end", name);
    require(tensors_.emplace(name, HostTensor{type, data.data() + offset, file_}).second, "it has the tensor {} twice",
            name);
  }
}

Json Gguf::metadata(std::string_view prefix) const {
  Json object = Json::object();
  for (const auto& [key, encoded] : encoded_values_) {
    if (key.starts_with(prefix)) object[std::string(key.substr(prefix.size()))] = decode_value(encoded, key);
  }
  return object;
}

}  // namespace treadle
