#include "backends/cpu/plan.h"

#include <utility>

namespace treadle::cpu {

const Region* Plan::constant(ValueId id, PreparedConstant::Form form) {
  PreparedConstant& prepared = device_->constant(graph()[id].constant.value(), form);
  return add_region({.bytes = prepared.bytes, .constant = &prepared});
}

bool Plan::is_needed(ValueId id) {
  if (uses_.empty()) uses_ = graph().use_counts();
  return uses_[id] > 0 || !graph()[id].is_temporary();
}

const Region* Plan::region_of(ValueId id) {
  const Region*& region = values_[id];
  if (region != nullptr) return region;
  const ValueInfo& info = graph()[id];
  if (info.constant) return region = constant(id, PreparedConstant::Form::kFloats);
  return region = add_region({.bytes = info.type.bytes(),
                              .in_arena = !info.tensor,
                              .data = info.tensor ? address(*info.tensor) : nullptr});
}

std::vector<Ref<float>> Plan::values(std::span<const ValueId> ids) {
  std::vector<Ref<float>> refs;
  for (const ValueId id : ids) refs.push_back(value(id));
  return refs;
}

std::vector<const Region*> regions_of(const std::vector<Ref<float>>& refs) {
  std::vector<const Region*> regions;
  regions.reserve(refs.size());
  for (const Ref<float>& ref : refs) regions.push_back(ref.region);
  return regions;
}

void Plan::add(Step step) {
  std::erase(step.reads, nullptr);
  std::erase(step.writes, nullptr);
  if (step.tasks > 0) steps_.push_back(std::move(step));
}

void Plan::clear(Ref<float> target) {
  add_by_rows({.kernel = "clear", .writes = {target.region}}, target.size(), 1,
              [=](Range part) { std::fill_n(target.data() + part.first, part.count, 0.0F); });
}

void Plan::add_by_rows(Step step, int64_t rows, int64_t width, std::function<void(Range)> run) {
  const int64_t task_rows = rows_per_task(width);
  step.tasks = ceil_div(rows, task_rows);
  step.run = [=, run = std::move(run)](int64_t task, std::byte* /*scratch*/) { run(piece(rows, task_rows, task)); };
  add(std::move(step));
}

}  // namespace treadle::cpu
