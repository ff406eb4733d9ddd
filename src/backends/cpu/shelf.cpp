#include "backends/cpu/shelf.h"

#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {

Shelf::Shelf(Plan& plan) : plan_(plan) {
  const Graph& graph = plan.graph();
  if (!graph.has_frozen_base() || !plan.keeps_codes()) return;
  const std::vector<Node>& nodes = graph.nodes();
  const auto turn = std::ranges::find_if(nodes, [](const Node& node) { return node.op.as<HeadLossGradient>(); });
  std::map<ValueId, size_t> last_uses;
  for (auto node = nodes.begin(); node != turn; ++node) {
    for (const auto* ids : {&node->inputs, &node->outputs}) {
      for (const ValueId id : *ids) last_uses[id] = node - nodes.begin();
    }
  }
  for (auto node = turn; node != nodes.end(); ++node) {
    for (const ValueId id : node->inputs) {
      const auto last_use = last_uses.extract(id);
      const TensorType& type = graph[id].type;
      if (!last_use || node->layer < 0 || !graph[id].is_temporary() || type.dtype != DType::kF32 ||
          type.columns() % ShortBlock::kSize != 0 || nodes[last_use.mapped()].layer < 0) {
        continue;
      }
      leaving_[last_use.mapped()].push_back(id);
      returning_[node - nodes.begin()].push_back(id);
    }
  }
}

void Shelf::put_away_after(size_t node) {
  for (const ValueId id : leaving_[node]) {
    const Ref<float> x = plan_.value(id);
    const Ref<ShortBlock> kept = kept_[id] = plan_.temporary<ShortBlock>(x.rows, x.columns / ShortBlock::kSize);
    plan_.add_by_rows({kernel_name("shorten", x.rows, x.columns), {x.region}, {kept.region}}, x.rows, x.columns,
                      [=, &simd = plan_.simd()](Range rows) {
                        simd.shorten((*x).row(rows.first), (*kept).row(rows.first), rows.count * x.columns);
                      });
  }
}

void Shelf::fetch_for(size_t node) {
  for (const ValueId id : returning_[node]) {
    plan_.renew(id);
    const Ref<float> x = plan_.value(id);
    const Ref<ShortBlock> kept = kept_.at(id);
    plan_.add_by_rows({kernel_name("lengthen", x.rows, x.columns), {kept.region}, {x.region}}, x.rows, x.columns,
                      [=, &simd = plan_.simd()](Range rows) {
                        simd.lengthen((*kept).row(rows.first), (*x).row(rows.first), rows.count * x.columns);
                      });
  }
}

}  // namespace treadle::cpu
