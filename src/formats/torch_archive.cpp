#include "formats/torch_archive.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/deferred_tensor.h"
#include "core/error.h"
#include "formats/pickle.h"
#include "formats/zip.h"

namespace treadle {
namespace {

constexpr std::string_view kOldTorchMagic = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46";
constexpr std::string_view kRebuildTensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view kRebuildParameter = "torch._utils._rebuild_parameter";

struct StorageClass {
  std::string_view name;
  DType dtype;
  int64_t element_bytes;  // In the file.
};

constexpr auto kStorageClasses = std::to_array<StorageClass>({{"torch.FloatStorage", DType::kF32, 4},
                                                              {"torch.BFloat16Storage", DType::kBF16, 2},
                                                              {"torch.HalfStorage", DType::kF16, 2},
                                                              {"torch.IntStorage", DType::kI32, 4},
                                                              {"torch.ByteStorage", DType::kI32, 1},
                                                              {"torch.BoolStorage", DType::kI32, 1}});

constexpr auto kTorchGlobals = [] {
  std::array<std::string_view, 2 + kStorageClasses.size()> names = {kRebuildTensor, kRebuildParameter};
  std::ranges::transform(kStorageClasses, names.begin() + 2, &StorageClass::name);
  return names;
}();

// Element (i, j, ...) is element `first + i * strides[0] + j * strides[1] + ...` of the storage.
struct StridedTensor {
  StorageClass storage_class;
  std::span<const std::byte> storage;
  int64_t first;
  Shape shape;
  Shape strides;

  // Having no more elements than the storage keeps a small file from describing a huge tensor.
  bool fits() const {
    int64_t count = 1;
    int64_t last = first;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t step = 0;
      if (__builtin_mul_overflow(count, shape[axis], &count) ||
          __builtin_mul_overflow(shape[axis] - 1, strides[axis], &step) || __builtin_add_overflow(last, step, &last)) {
        return false;
      }
    }
    const int64_t stored = std::ssize(storage) / storage_class.element_bytes;
    return first >= 0 && last < stored && count <= stored;
  }

  bool is_row_major() const {
    int64_t run = 1;
    for (size_t axis = shape.size(); axis-- > 0; run *= shape[axis]) {
      if (shape[axis] != 1 && strides[axis] != run) return false;
    }
    return true;
  }

  // Writes the part whose axes start at `axis`, and whose first element is `at`. Returns the end of what it wrote.
  std::byte* gather(size_t axis, int64_t at, std::byte* out) const {
    if (axis < shape.size()) {
      for (int64_t index = 0; index < shape[axis]; ++index) out = gather(axis + 1, at + index * strides[axis], out);
      return out;
    }
    std::array<std::byte, 4> element{};
    std::memcpy(element.data(), &storage[at * storage_class.element_bytes], storage_class.element_bytes);
    return std::copy_n(element.begin(), element_bytes(storage_class.dtype), out);
  }
};

HostTensor host_tensor_of(const StridedTensor& tensor, const std::shared_ptr<const MappedFile>& file) {
  const TensorType type{tensor.storage_class.dtype, tensor.shape};
  const int64_t size = tensor.storage_class.element_bytes;
  if (tensor.is_row_major() && size == element_bytes(type.dtype)) {
    return {type, &tensor.storage[tensor.first * size], file};
  }
  return deferred_tensor(type, [tensor, file](std::byte* out) {
    tensor.gather(0, tensor.first, out);
    file->release(tensor.storage);
  });
}

// The entries, without the one folder that they are all in.
ZipEntries torch_records(const MappedFile& file) {
  require(!file.text().starts_with(kOldTorchMagic),
          "it has the format of before PyTorch 1.6; load it and save it again with a later one");
  require(file.text().starts_with(kZipMagic), "it is not a zip file; if it is a Git LFS pointer, fetch it");
  ZipEntries records;
  for (const auto& [name, bytes] : read_stored_zip(file.bytes())) records[name.substr(name.find('/') + 1)] = bytes;
  return records;
}

class TorchReader {
 public:
  explicit TorchReader(std::shared_ptr<const MappedFile> file)
      : file_(std::move(file)), records_(torch_records(*file_)), pickle_(record_text("data.pkl"), kTorchGlobals) {
    require(!records_.contains("byteorder") || record_text("byteorder") == "little", "it is not little-endian");
  }

  NamedTensors tensors() const {
    const Object& root = pickle_.root();
    require(root.kind == Kind::kDictionary, "it does not hold a dictionary; save a model's state_dict()");
    NamedTensors tensors;
    for (size_t index = 0; index < root.items.size(); index += 2) {
      const Object* key = pickle_.item(root, index, Kind::kText);
      require(key != nullptr, "its dictionary has a key that is not a name");
      try {
        const auto [entry, is_new] = tensors.try_emplace(std::string(key->text));
        require(is_new, "is there twice");
        entry->second = host_tensor_of(strided_tensor(item(root, index + 1, Kind::kCall)), file_);
      } catch (const Error& error) {
        fail("\"{}\" {}", key->text, error.what());
      }
    }
    return tensors;
  }

 private:
  using Kind = Pickle::Kind;
  using Object = Pickle::Object;

  std::string_view record_text(const std::string& name) const {
    require(records_.contains(name), "it has no {}", name);
    const std::span<const std::byte> bytes = records_.at(name);
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  static void require_tensor(bool condition) {
    require(condition, "is not a tensor; save a model's state_dict() alone");
  }

  const Object& item(const Object& parent, size_t index, Kind kind) const {
    const Object* found = pickle_.item(parent, index, kind);
    require_tensor(found != nullptr);
    return *found;
  }

  Shape sizes(const Object& tuple, int64_t least) const {
    constexpr size_t kMostAxes = 8;
    require(tuple.items.size() <= kMostAxes, "has more than {} axes", kMostAxes);
    Shape sizes(tuple.items.size());
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      sizes[axis] = item(tuple, axis, Kind::kInteger).integer;
      require(sizes[axis] >= least, "has a size or stride of {}", sizes[axis]);
    }
    return sizes;
  }

  // _rebuild_tensor_v2(storage, first, shape, strides, ...), perhaps inside _rebuild_parameter(tensor, ...). A storage
  // is the persistent id ("storage", class, key, ...).
  StridedTensor strided_tensor(const Object& value) const {
    const bool is_parameter = item(value, 0, Kind::kGlobal).text == kRebuildParameter;
    const Object& call = is_parameter ? item(item(value, 1, Kind::kSequence), 0, Kind::kCall) : value;
    require_tensor(item(call, 0, Kind::kGlobal).text == kRebuildTensor);
    const Object& arguments = item(call, 1, Kind::kSequence);
    constexpr size_t kPlainArguments = 6;  // A seventh says to negate or conjugate the stored values.
    require(arguments.items.size() <= kPlainArguments, "is a negated or conjugated view");
    const Object& id = item(item(arguments, 0, Kind::kPersistent), 0, Kind::kSequence);
    const auto* known = std::ranges::find(kStorageClasses, item(id, 1, Kind::kGlobal).text, &StorageClass::name);
    require_tensor(known != kStorageClasses.end());
    const auto record = records_.find(fmt::format("data/{}", item(id, 2, Kind::kText).text));
    require(record != records_.end(), "has a storage that is missing");

    StridedTensor tensor{*known, record->second, item(arguments, 1, Kind::kInteger).integer,
                         sizes(item(arguments, 2, Kind::kSequence), 1), sizes(item(arguments, 3, Kind::kSequence), 0)};
    require_tensor(tensor.shape.size() == tensor.strides.size());
    require(tensor.fits(), "is larger than its storage");
    return tensor;
  }

  std::shared_ptr<const MappedFile> file_;
  ZipEntries records_;
  Pickle pickle_;
};

}  // namespace

bool is_torch_archive(std::string_view contents) {
  return contents.starts_with(kZipMagic) || contents.starts_with(kOldTorchMagic);
}

NamedTensors read_torch_archive(const Path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  try {
    return TorchReader(file).tensors();
  } catch (const Error& error) {
    fail("cannot read {} as a PyTorch archive: {}", path.string(), error.what());
  }
}

}  // namespace treadle
