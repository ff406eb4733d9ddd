// A lowering turns one node into launches. There is no fallback to the CPU or to an operation's reference.
#pragma once

#include "backends/gpu/plan.h"
#include "ops/operations.h"

namespace treadle::gpu {

void lower(Plan& plan, const Node& node);

void add_launches(Plan& plan, const Node& node, const AdamW& op);
void add_launches(Plan& plan, const Node& node, const Attention& op);
void add_launches(Plan& plan, const Node& node, const AttentionGradient& op);
void add_launches(Plan& plan, const Node& node, const CacheWrite& op);
void add_launches(Plan& plan, const Node& node, const Embedding& op);
void add_launches(Plan& plan, const Node& node, const EmbeddingGradient& op);
void add_launches(Plan& plan, const Node& node, const GroupedLinear& op);
void add_launches(Plan& plan, const Node& node, const HeadLoss& op);
void add_launches(Plan& plan, const Node& node, const HeadLossGradient& op);
void add_launches(Plan& plan, const Node& node, const HeadwiseMatMul& op);
void add_launches(Plan& plan, const Node& node, const MatMul& op);
void add_launches(Plan& plan, const Node& node, const MoveColumns& op);
void add_launches(Plan& plan, const Node& node, const Pointwise& op);
void add_launches(Plan& plan, const Node& node, const RmsNorm& op);
void add_launches(Plan& plan, const Node& node, const RmsNormGradient& op);
void add_launches(Plan& plan, const Node& node, const Rope& op);
void add_launches(Plan& plan, const Node& node, const RopeTurns& op);
void add_launches(Plan& plan, const Node& node, const Route& op);
void add_launches(Plan& plan, const Node& node, const RouteGradient& op);
void add_launches(Plan& plan, const Node& node, const RouterLogits& op);
void add_launches(Plan& plan, const Node& node, const Sample& op);
void add_launches(Plan& plan, const Node& node, const Scan& op);
void add_launches(Plan& plan, const Node& node, const ScanGradient& op);
void add_launches(Plan& plan, const Node& node, const ShortConvolution& op);
void add_launches(Plan& plan, const Node& node, const StackGradient& op);
void add_launches(Plan& plan, const Node& node, const Sum& op);
void add_launches(Plan& plan, const Node& node, const TapsGradient& op);

}  // namespace treadle::gpu
