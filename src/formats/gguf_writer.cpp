#include "formats/gguf_writer.h"

#include <algorithm>
#include <cassert>
#include <nlohmann/json.hpp>

#include "core/arithmetic.h"
#include "formats/gguf.h"
#include "formats/gguf_types.h"

namespace treadle {
namespace {

enum class WrittenType : uint32_t { kUnsigned = 4, kSigned, kFloat, kFlag, kText, kArray };

WrittenType written_type(const Json& value, bool in_array) {
  using enum WrittenType;
  if (value.is_number_integer()) return in_array || value < 0 ? kSigned : kUnsigned;
  assert(value.is_number_float() || value.is_boolean() || value.is_string());
  return value.is_number_float() ? kFloat : value.is_boolean() ? kFlag : kText;
}

class HeaderBytes {
 public:
  template <class T>
  void number(T value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }

  void text(std::string_view text) {
    number<uint64_t>(text.size());
    bytes += text;
  }

  void value(const Json& value) {
    const bool is_array = value.is_array();
    const WrittenType type = !is_array       ? written_type(value, false)
                             : value.empty() ? WrittenType::kText
                                             : written_type(value[0], true);
    if (is_array) number(WrittenType::kArray);
    number(type);
    if (is_array) number<uint64_t>(value.size());
    for (const Json& element : value) {  // A lone value iterates as itself.
      if (type == WrittenType::kText) {
        text(element.get_ref<const std::string&>());
      } else if (type == WrittenType::kFlag) {
        number<uint8_t>(element.get<bool>());
      } else if (type == WrittenType::kFloat) {
        number(element.get<float>());
      } else {
        number(element.get<uint32_t>());
      }
    }
  }

  void tensor(const NamedType& entry, int64_t offset) {
    const Shape& shape = entry.type.shape;
    text(entry.name);
    number<uint32_t>(shape.size());
    std::for_each(shape.rbegin(), shape.rend(), [&](int64_t size) { number(size); });
    number(std::ranges::find(kGgmlTypes, entry.type.dtype, &GgmlType::dtype)->id);
    number(offset);
  }

  std::string bytes{kGgufMagic};
};

std::string padding_after(int64_t bytes) {
  std::string zeros(round_up(bytes, kGgufAlignment) - bytes, '\0');
  return zeros;
}

}  // namespace

void write_gguf(const Path& path, const Json& metadata, std::span<const NamedType> entries, const TensorSource& source,
                int threads) {
  HeaderBytes header;
  header.number<uint32_t>(3);
  header.number<uint64_t>(entries.size());
  header.number<uint64_t>(metadata.size());
  for (const auto& [key, value] : metadata.items()) {
    header.text(key);
    header.value(value);
  }
  for (int64_t offset = 0; const NamedType& entry : entries) {
    header.tensor(entry, offset);
    offset += round_up(entry.type.bytes(), kGgufAlignment);
  }

  OutputFile file(path);
  file.write(header.bytes);
  file.write(padding_after(std::ssize(header.bytes)));
  for (const NamedType& entry : entries) {
    write_elements(file, entry, source, threads);
    file.write(padding_after(entry.type.bytes()));
  }
  file.commit();
}

}  // namespace treadle
