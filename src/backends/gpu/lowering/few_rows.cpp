#include "backends/gpu/lowering/few_rows.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace treadle::gpu {
namespace {

constexpr int64_t kFewRowsThreads = 128;
constexpr int64_t kTeamLines = 4;
constexpr int64_t kBlockCodes = 32;

// As few_rows.inc declares them. The defaults are for a product without experts.
struct ChosenExperts {
  Ref starts;
  Ref assigned;
  bool to_tokens = false;
  int64_t choices = 1;
};

int64_t bits_to_count(int64_t count) { return std::bit_width(static_cast<uint64_t>(count - 1)); }

std::vector<Argument> with_result(const FewRowsProduct& product, std::vector<Argument> arguments) {
  arguments.insert(arguments.end(), {{"weight", product.weight.data},
                                     {"addend", product.addend},
                                     {"y", product.y},
                                     {"rows", product.y.rows},
                                     {"y_columns", product.y.columns},
                                     {"matrices", product.matrices},
                                     {"matrix_stride", (product.weight.rows() + product.matrix_gap) / product.matrices},
                                     {"addend_rows", product.addend ? product.addend.rows : 0},
                                     {"scale", product.scale},
                                     {"addend_scale", product.addend_scale}});
  return with_form(product.weight.form, std::move(arguments));
}

Work few_rows_work(const FewRowsProduct& product, int64_t choices) {
  return {2 * static_cast<double>(product.y.size() * choices) * static_cast<double>(product.x.columns)};
}

Ref rounded_to_bytes(Plan& plan, const FewRowsProduct& product) {
  const auto round = [&plan, x = product.x] {
    const int64_t row_blocks = x.columns / kBlockCodes;
    const Ref rounded = plan.temporary(x.rows, 3 * row_blocks, 16);
    plan.launch("round_to_bytes", ceil_div(4 * x.rows * row_blocks, kFewRowsThreads),
                {{"x", x},
                 {"rounded", rounded},
                 {"row_blocks", row_blocks},
                 {"blocks", x.rows * row_blocks},
                 {"x_is_aligned", x.rows_are_aligned(16)}});
    return rounded;
  };
  return product.x_value ? plan.derived(*product.x_value, "bytes", round) : round();
}

// The logarithm of a team's size. Teams grow until the device is full, but no member is left without a turn.
int64_t choose_team_bits(const Traits& traits, int64_t teams, int64_t tile_rows, int64_t useful_bits) {
  // Several rows take more registers, and adding up a team's sums costs more.
  const int64_t threads = traits.cores * (tile_rows == 1 ? 1024 : 256);
  constexpr int64_t kContiguousBits = 4;  // Such a team loads 256 bytes of a line at once.
  const int64_t wanted_bits = std::max(kContiguousBits, bits_to_count(ceil_div(threads, teams)));
  return std::clamp<int64_t>(std::min(wanted_bits, useful_bits), 2, bits_to_count(kFewRowsThreads));
}

void add_out_by_in(Plan& plan, const FewRowsProduct& product, const ChosenExperts& experts) {
  const StoredForm& form = product.weight.form;
  const bool in_integers = form.encoding == Encoding::kCodes && plan.has_kernel("few_rows_coded");
  const int64_t tile_rows = experts.starts || product.matrices > 1 || product.y.rows == 1 ? 1
                            : product.y.rows <= 4                                         ? 4
                                                                                          : kFewRows;
  const int64_t row_tiles = ceil_div(product.y.rows, tile_rows);
  const int64_t line_tiles = ceil_div(product.y.columns, kTeamLines);
  const int64_t turn_bits = bits_to_count(ceil_div(form.columns, in_integers ? kBlockCodes : 8));
  const int64_t team_bits =
      choose_team_bits(plan.traits(), row_tiles * line_tiles, tile_rows, turn_bits + bits_to_count(experts.choices));
  // Finding an expert is a chain of loads, so choices run side by side as far as eight threads are left for each.
  const int64_t squad_bits =
      std::min(team_bits, std::max(team_bits - bits_to_count(experts.choices), std::min<int64_t>(turn_bits, 3)));
  std::vector<Argument> arguments = {{"kRows", tile_rows},
                                     {"starts", experts.starts},
                                     {"assigned", experts.assigned},
                                     {"has_experts", static_cast<bool>(experts.starts)},
                                     {"to_tokens", experts.to_tokens},
                                     {"choices", experts.choices},
                                     {"team_bits", team_bits},
                                     {"squad_bits", squad_bits}};
  if (in_integers) {
    arguments.insert(arguments.end(), {{"kBits", form.codes.bits}, {"rounded", rounded_to_bytes(plan, product)}});
  } else {
    const bool aligned = product.x.rows_are_aligned(16);
    const bool in_pairs = form.encoding > Encoding::kAlignedFloats && form.encoding < Encoding::kCodes;
    arguments.insert(
        arguments.end(),
        {{"kUsual", in_pairs && aligned && form.columns % 8 == 0}, {"x", product.x}, {"x_is_aligned", aligned}});
  }
  plan.launch(in_integers ? "few_rows_coded" : "few_rows",
              row_tiles * ceil_div(line_tiles, kFewRowsThreads >> team_bits),
              with_result(product, std::move(arguments)), few_rows_work(product, experts.choices));
}

void add_in_by_out(Plan& plan, const FewRowsProduct& product) {
  const int64_t tile_rows = product.matrices > 1 || product.y.rows == 1 ? 1 : 4;
  const int64_t row_tiles = ceil_div(product.y.rows, tile_rows);
  const auto groups = [&](int64_t across_bits) { return row_tiles * ceil_div(product.y.columns, 8 << across_bits); };
  // Strips narrow until every core has two, but not below the 32 bytes that memory gives at once.
  int64_t across_bits = 5;
  while (across_bits > 1 && groups(across_bits) < 2 * plan.traits().cores) --across_bits;
  plan.launch("few_rows_in_by_out", groups(across_bits),
              with_result(product, {{"kRows", tile_rows},
                                    {"x", product.x},
                                    {"depth", product.x.columns},
                                    {"x_is_aligned", product.x.rows_are_aligned(16)},
                                    {"across_bits", across_bits}}),
              few_rows_work(product, 1));
}

}  // namespace

void add_few_rows_product(Plan& plan, const FewRowsProduct& product) {
  if (product.y.size() == 0) return;
  if (product.in_by_out) return add_in_by_out(plan, product);
  add_out_by_in(plan, product, {});
}

// Each row reads its expert's matrix for itself.
bool has_few_rows(const Plan& plan, const Node& node, const GroupedLinear& op) {
  const int64_t experts = plan.graph()[node.inputs[GroupedLinear::kFirstStack]].type.shape[0];
  return !op.transposed && plan.graph()[node.inputs[1]].type.size() <= 2 * experts;
}

void add_few_rows_product(Plan& plan, const Node& node, const GroupedLinear& op) {
  const Ref starts = plan.value(node.inputs[0]);
  const Ref assigned = plan.value(node.inputs[op.to_tokens ? 2 : 1]);
  for (size_t stack = 0; stack < op.stacks; ++stack) {
    const ValueId x = node.inputs[op.input_of(stack)];
    const Ref y = plan.value(node.outputs[op.output_of(stack)]);
    add_out_by_in(plan,
                  {.x = plan.value(x),
                   .weight = stored(plan, node.inputs[GroupedLinear::kFirstStack + stack]),
                   .y = y,
                   .addend = op.to_tokens && stack > 0 ? y : Ref{},
                   .x_value = x,
                   .matrices = starts.size() - 1},
                  {starts, assigned, op.to_tokens, op.to_tokens ? assigned.columns : 1});
  }
}

}  // namespace treadle::gpu
