#include "formats/torch_writer.h"

#include <algorithm>
#include <cstdint>

#include "formats/zip.h"

namespace treadle {
namespace {

// In pickle's protocol 2, a letter is an opcode. "(" marks where a tuple "t" or the items "u" begin, "c" names a
// function, "R" calls one, and "Q" asks the loader for a storage.
std::string pickled_number(char opcode, int64_t number) {
  const auto narrow = static_cast<int32_t>(number);
  return opcode + std::string(reinterpret_cast<const char*>(&narrow), sizeof(narrow));
}

std::string pickled_text(const std::string& text) { return pickled_number('X', std::ssize(text)) + text; }

std::string pickled_sizes(const Shape& sizes) {
  std::string tuple = "(";
  for (const int64_t size : sizes) tuple += pickled_number('J', size);
  return tuple + "t";
}

std::string pickled_tensor(const TensorType& type, const std::string& storage) {
  Shape strides(type.shape.size(), 1);
  for (size_t axis = strides.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * type.shape[axis - 1];
  return "ctorch._utils\n_rebuild_tensor_v2\n((" + pickled_text("storage") + "ctorch\nFloatStorage\n" +
         pickled_text(storage) + pickled_text("cpu") + pickled_number('J', type.size()) + "tQ" +
         pickled_number('J', 0) + pickled_sizes(type.shape) + pickled_sizes(strides) + "\x89" +
         "ccollections\nOrderedDict\n)RtR";
}

}  // namespace

void write_torch_archive(const Path& path, const NamedTensors& tensors) {
  std::map<std::string, std::string> entries = {{"archive/version", "3\n"}, {"archive/byteorder", "little"}};
  std::string pickle = "\x80\x02}(";
  for (int index = 0; const auto& [name, tensor] : tensors) {
    const std::string storage = std::to_string(index++);
    const std::vector<float> values = tensor.to_floats();
    entries["archive/data/" + storage].assign(reinterpret_cast<const char*>(values.data()),
                                              values.size() * sizeof(float));
    pickle += pickled_text(name) + pickled_tensor(tensor.type, storage);
  }
  entries["archive/data.pkl"] = pickle + "u.";
  write_file(path, stored_zip(entries));
}

}  // namespace treadle
