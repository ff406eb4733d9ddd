// The GGUF format, versions 2 and 3: typed metadata, a table of tensors, then their bytes at aligned offsets.
#pragma once

#include "core/json.h"
#include "formats/named_tensors.h"

namespace treadle {

inline constexpr std::string_view kGgufMagic = "GGUF";
inline constexpr int64_t kGgufAlignment = 32;  // Unless general.alignment is given.

class Gguf {
 public:
  // How much is read. A split model is opened by its first part, which has the metadata.
  enum class Extent : uint8_t { kMetadata, kOnePart, kAllParts };

  // Checks the whole header against the file's size. A type of tensor that is no DType is refused.
  explicit Gguf(const Path& path, Extent extent = Extent::kAllParts);

  // An object of the metadata whose keys start with `prefix`, keyed by the rest. Only these values are decoded, so a
  // vocabulary costs nothing until it is asked for.
  Json metadata(std::string_view prefix) const;
  // With row-major shapes, which the file lists in reverse. They keep the file mapped.
  const NamedTensors& tensors() const { return tensors_; }

 private:
  void parse(Extent extent);
  void add_other_parts(const std::string& path);

  std::shared_ptr<const MappedFile> file_;
  std::map<std::string_view, std::string_view> encoded_values_;  // Each starts with its type.
  NamedTensors tensors_;
};

}  // namespace treadle
