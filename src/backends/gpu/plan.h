// A graph as a GPU runs it: launches of kernels, over regions of memory.
#pragma once

#include <any>
#include <concepts>
#include <deque>
#include <variant>

#include "backends/gpu/device.h"
#include "core/arithmetic.h"
#include "ops/sequence.h"

namespace treadle::gpu {

// Part of a tensor if it has a `memory`, or a constant, or else part of the arena.
struct Region {
  int64_t bytes = 0;
  const Memory* memory = nullptr;
  StoredConstant* constant = nullptr;
  Address address = 0;  // A tensor's at once. Any other is a multiple of 256, and known when the program first runs.

  bool in_arena() const { return memory == nullptr && constant == nullptr; }
};

// Part of a region, seen as a matrix. Default-constructed, it is a buffer that the kernel will not touch.
struct Ref {
  const Region* region = nullptr;
  int64_t offset = 0;  // Bytes.
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t element_bytes = 4;

  explicit operator bool() const { return region != nullptr; }
  int64_t size() const { return rows * columns; }
  int64_t bytes() const { return size() * element_bytes; }
  bool is_narrow() const { return element_bytes == 2; }
  // A tensor may start at any element. Wider loads need more.
  bool starts_aligned(int64_t multiple) const {
    return region == nullptr || (static_cast<int64_t>(region->address) + offset) % multiple == 0;
  }
  bool rows_are_aligned(int64_t multiple) const {
    return starts_aligned(multiple) && columns * element_bytes % multiple == 0;
  }
  Ref part(int64_t first_row, int64_t count) const {
    return {region, offset + first_row * columns * element_bytes, count, columns, element_bytes};
  }
};

// The value of a kernel's buffer, parameter, table or option. Lists may be shorter than declared.
struct Argument {
  Argument(std::string_view slot, Ref buffer) : name(slot), value(std::vector{buffer}) {}
  Argument(std::string_view slot, std::vector<Ref> buffers) : name(slot), value(std::move(buffers)) {}
  Argument(std::string_view slot, std::vector<uint32_t> words) : name(slot), value(std::move(words)) {}
  template <std::integral T>
  Argument(std::string_view slot, T number) : name(slot), value(static_cast<int64_t>(number)) {}
  template <std::floating_point T>
  Argument(std::string_view slot, T number) : name(slot), value(static_cast<float>(number)) {}

  std::string_view name;
  std::variant<std::vector<Ref>, std::vector<uint32_t>, int64_t, float> value;
};

// The multiplications and additions of a launch.
struct Work {
  double operations = 0;  // At most.
  // Where they depend on the batch: its table, and how many there are for it.
  Ref sequences;
  std::function<double(std::span<const Sequence>)> count;
};

struct Step {
  struct Binding {
    Ref buffer;
    int word;
    bool written;
  };

  std::string label;  // For profiles.
  Launch launch;      // Lacks the addresses.
  std::vector<Binding> bindings;
  Work work;
};

// How a temporary of floats is kept. lowering/storage.h chooses.
enum class Storage : uint8_t {
  kFloats,
  kNarrow,  // Only in bfloat16. Its rows are whole pieces of eight.
  kBoth,    // In float32, with a narrow copy for products.
};

// Each operation's lowering adds its launches to it.
class Plan {
 public:
  Plan(Device& device, const Graph& graph);

  const Graph& graph() const { return *graph_; }
  const Traits& traits() const { return device_->driver().traits(); }
  Precision precision() const { return device_->precision(); }
  // Portable kernels are always there.
  bool has_kernel(std::string_view name) const { return device_->driver().find_kernel(name) != nullptr; }
  // Whether a value is a tensor or any node reads it.
  bool is_needed(ValueId id) const { return !graph()[id].is_temporary() || uses_[id] > 0; }

  // One for each value, before any is used.
  void set_storage(std::vector<Storage> storage) { storage_ = std::move(storage); }
  Storage storage(ValueId id) const { return storage_.empty() ? Storage::kFloats : storage_[id]; }

  // A tensor as it is; a constant in float32, unless it is whole numbers.
  Ref value(ValueId id);
  // It holds anything at first, and lives from the first launch that names it to the last.
  Ref temporary(int64_t rows, int64_t columns, int64_t element_bytes = 4);
  // `form` names what `encode` makes. The result is one row of bytes.
  Ref constant(ValueId id, std::string form, int64_t bytes, Encoder encode);
  // A table that is known now.
  Ref integers(std::vector<int32_t> values);

  // What `make` derives from a value, such as a rounded copy. It is made once for each `form`, unless the value is a
  // tensor that the graph writes.
  template <class Make>
  auto derived(ValueId id, std::string form, Make make) {
    if (!is_steady(id)) return make();
    std::any& kept = derived_[{id, std::move(form)}];
    if (!kept.has_value()) kept = make();
    return std::any_cast<decltype(make())>(kept);
  }

  // Every slot and option must be given, by name. The order of launches follows from the kernel's INPUTs and OUTPUTs.
  void launch(std::string_view kernel, int64_t groups, const std::vector<Argument>& arguments, Work work = {});
  // What profiles show after the names of the kernels launched from now on.
  void set_detail(std::string detail) { detail_ = std::move(detail); }

  std::deque<Region>& regions() { return regions_; }
  const std::vector<Step>& steps() const { return steps_; }

 private:
  bool is_steady(ValueId id) const;

  Device* device_;
  const Graph* graph_;
  std::vector<int> uses_;
  std::vector<ValueId> written_tensors_;
  std::vector<Storage> storage_;
  std::deque<Region> regions_;
  std::deque<StoredConstant> tables_;
  std::vector<Step> steps_;
  std::map<ValueId, Ref> values_;
  std::map<std::pair<ValueId, std::string>, std::any> derived_;
  std::string detail_;
};

}  // namespace treadle::gpu
