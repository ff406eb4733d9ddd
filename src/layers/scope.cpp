#include "layers/scope.h"

#include <utility>

namespace treadle {

Scope Scope::operator/(std::string_view name) const {
  Scope inner = *this;
  inner.prefix_.append(name).append(".");
  return inner;
}

Scope Scope::with_normal_matrices(double deviation) const {
  Scope changed = *this;
  changed.start_deviation_ = deviation;
  return changed;
}

Value Scope::parameter(std::string_view name, Shape shape, Role role, Treatment treatment) const {
  if (start_deviation_ > 0 && shape.size() > 1 && !treatment.start) treatment.start = start_normal(start_deviation_);
  return bindings_->parameter({prefix_ + std::string(name), std::move(shape), role, std::move(treatment)});
}

Value Scope::cache(std::string_view name, int64_t width) const {
  return bindings_->cache ? bindings_->cache(prefix_ + std::string(name), width) : Value{};
}

Value Scope::state(std::string_view name, int64_t width) const {
  return bindings_->state && width > 0 ? bindings_->state(prefix_ + std::string(name), width) : Value{};
}

Balance Scope::balance(const Router& router) const {
  return bindings_->balance ? bindings_->balance(prefix_.substr(0, prefix_.size() - 1), router) : Balance{};
}

void Scope::for_each_layer(int64_t count, const std::function<void(const Scope&, int64_t index)>& layer) const {
  for (Node& node : graph_->nodes()) node.layer = kBeforeLayers;
  for (int index = 0; index < count; ++index) {
    graph_->set_layer(index);
    layer(*this / std::to_string(index), index);
  }
  graph_->set_layer(kNoLayer);
}

}  // namespace treadle
