// A graph as the CPU runs it: steps of independent tasks, over regions of memory.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "backends/cpu/device.h"

namespace treadle::cpu {

struct Region {
  int64_t bytes = 0;
  bool in_arena = false;
  PreparedConstant* constant = nullptr;
  std::byte* data = nullptr;  // A tensor's at once; any other region's by the time a task runs.
};

// A region seen as a matrix.
template <class T>
struct Ref {
  const Region* region = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t size() const { return rows * columns; }
  T* data() const { return reinterpret_cast<T*>(region->data); }
  Matrix<T> operator*() const { return {data(), rows, columns}; }
};

std::vector<const Region*> regions_of(const std::vector<Ref<float>>& refs);

struct Step {
  std::string kernel;                // For profiles.
  std::vector<const Region*> reads;  // Nulls are ignored.
  std::vector<const Region*> writes;
  int64_t tasks = 1;
  int64_t scratch_bytes = 0;           // Each task has this much to itself.
  std::function<double()> operations;  // Of the last run; reads only tensors. Unset for none worth counting.
  std::function<void(int64_t task, std::byte* scratch)> run;
};

// Kernels add their steps to it.
class Plan {
 public:
  Plan(Device& device, const Graph& graph) : device_(&device), graph_(&graph) {}

  const Simd& simd() const { return device_->simd; }
  const Products& products() const { return device_->products; }
  Precision precision() const { return device_->precision; }
  bool keeps_codes() const { return device_->keeps_codes; }
  int64_t threads() const { return device_->team.size(); }
  const Graph& graph() const { return *graph_; }

  // Whether a value is a tensor or any node reads it.
  bool is_needed(ValueId id);

  template <class T = float>
  Ref<T> value(ValueId id) {
    return {region_of(id), graph()[id].type.rows(), graph()[id].type.columns()};
  }
  std::vector<Ref<float>> values(std::span<const ValueId> ids);
  template <class T = float>
  Ref<T> temporary(int64_t rows, int64_t columns) {
    return {add_region({.bytes = rows * columns * int64_t{sizeof(T)}, .in_arena = true}), rows, columns};
  }
  const Region* constant(ValueId id, PreparedConstant::Form form);
  // The form in which an earlier product took a constant. None until a kernel sets it.
  std::optional<PreparedConstant::Form>& product_form(ValueId id) { return product_forms_[id]; }
  // Gives a temporary new memory for the steps that are added from now on.
  void renew(ValueId id) { values_.erase(id); }

  // A temporary's packed copy, for the products that share it; null until a kernel sets it.
  const Region*& packed_left(ValueId id, const Packed& form) {
    return packed_left_[{id, form.from_rows, form.in_bytes, form.bounded}];
  }

  void add(Step step);
  // Adds a step that fills `target` with zeros.
  void clear(Ref<float> target);
  // Adds a step in which each task is given some of `rows`, which are `width` wide.
  void add_by_rows(Step step, int64_t rows, int64_t width, std::function<void(Range)> run);

  std::deque<Region>& regions() { return regions_; }
  const std::vector<Step>& steps() const { return steps_; }

 private:
  const Region* add_region(const Region& region) { return &regions_.emplace_back(region); }
  const Region* region_of(ValueId id);

  Device* device_;
  const Graph* graph_;
  std::vector<int> uses_;
  std::deque<Region> regions_;
  std::vector<Step> steps_;
  std::map<ValueId, const Region*> values_;
  std::map<ValueId, std::optional<PreparedConstant::Form>> product_forms_;
  std::map<std::tuple<ValueId, bool, bool, bool>, const Region*> packed_left_;
};

// About how many floats a task of a memory-bound step handles: some tens of microseconds, which hides taking it. It
// does not depend on the number of threads, so neither does the order of any sum.
inline constexpr int64_t kTaskFloats = 1 << 15;

inline int64_t rows_per_task(int64_t width) { return ceil_div(kTaskFloats, width); }

}  // namespace treadle::cpu
