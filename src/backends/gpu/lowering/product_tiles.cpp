#include <algorithm>

#include "backends/gpu/lowering/product_methods.h"
#include "backends/gpu/lowering/sum.h"

namespace treadle::gpu {
namespace {

struct ProductTiling {
  int64_t tile;
  int64_t row_slots;
  int64_t tiles;
  int64_t splits;
};

// Aims at two groups for each core, if the tiles alone give less than one.
ProductTiling product_tiling(const Plan& plan, const Parts& parts, const ProductSize& size, int64_t tile) {
  constexpr int64_t kLeastShare = 256;  // Of the depth. A shorter one spends more on its partial result than on sums.
  const int64_t row_slots =
      parts.division == Parts::kRowRanges ? size.m / tile + parts.count + 1 : parts.count * ceil_div(size.m, tile);
  const int64_t tiles = row_slots * ceil_div(size.n, tile);
  const int64_t busy =
      parts.division == Parts::kRowRanges && parts.count == 1 ? ceil_div(size.m, tile) * ceil_div(size.n, tile) : tiles;
  const int64_t depth = parts.division == Parts::kDepthRanges ? size.k / parts.count : size.k;
  const int64_t cores = plan.traits().cores;
  const int64_t splits = busy >= cores ? 1 : std::min(2 * cores / busy, depth / kLeastShare);
  return {tile, row_slots, tiles, std::max<int64_t>(splits, 1)};
}

// Large tiles load half as much for each sum, and pay if they are mostly full and keep the cores busy.
ProductTiling choose_product_tiling(const Plan& plan, const Parts& parts, const ProductSize& size) {
  constexpr int64_t kSmall = 64;
  constexpr int64_t kLarge = 128;
  const ProductTiling large = product_tiling(plan, parts, size, kLarge);
  const int64_t rows = parts.division == Parts::kRowRanges ? size.m / parts.count : size.m;
  const bool pays = rows > kSmall && size.n > kSmall && large.tiles * large.splits >= plan.traits().cores;
  return pays ? large : product_tiling(plan, parts, size, kSmall);
}

// Launches a kernel that includes product_tile.inc. `arguments` are its others.
void launch_product_tiles(Plan& plan, std::string_view kernel, const Product& product, const ProductSize& size, Ref a,
                          const Stored& b, std::vector<Argument> arguments) {
  const Parts& parts = product.parts;
  const Ref& addend = product.addend;
  ProductTiling tiling = choose_product_tiling(plan, parts, size);
  if (product.result.is_narrow()) tiling.splits = 1;
  const bool is_split = tiling.splits > 1;
  const Ref result =
      is_split ? plan.temporary(tiling.splits * product.result.rows, product.result.columns) : product.result;
  const bool adds_in_place =
      addend.region == result.region && addend.offset == result.offset && product.addend_scale == 1;
  const bool writes_empty_tiles = parts.division == Parts::kRowRanges ? parts.clears_spare_rows : !adds_in_place;
  const int64_t addend_stride = addend.rows > 1 ? addend.columns : 0;
  const int64_t b_part_rows = (product.transpose_b ? size.n : size.k) + parts.b_gap;
  arguments.insert(arguments.end(),
                   {{"kTile", tiling.tile},
                    {"a", a},
                    {"b", b.data},
                    {"addend", addend},
                    {"result", result},
                    {"rows", size.m},
                    {"columns", size.n},
                    {"depth", size.k},
                    {"a_stride", a.columns},
                    {"addend_stride", addend ? addend_stride : -1},
                    {"result_stride", result.columns},
                    {"wide_result", result.rows_are_aligned(16) && addend.starts_aligned(16) && addend_stride % 4 == 0},
                    {"narrow_addend", addend.is_narrow()},
                    {"narrow_result", result.is_narrow()},
                    {"scale", product.scale},
                    {"addend_scale", product.addend_scale},
                    {"division", static_cast<int>(parts.division)},
                    {"parts", parts.count},
                    {"b_part_rows", parts.division == Parts::kDepthRanges ? 0 : b_part_rows},
                    {"starts", parts.starts},
                    {"picks", parts.a_picks ? parts.a_picks : parts.b_picks},
                    {"picks_a", static_cast<bool>(parts.a_picks)},
                    {"picks_b", static_cast<bool>(parts.b_picks)},
                    {"writes_empty_tiles", writes_empty_tiles || is_split},
                    {"row_slots", tiling.row_slots},
                    {"splits", tiling.splits}});
  plan.launch(kernel, tiling.tiles * tiling.splits, with_form(b.form, std::move(arguments)), size.work(parts));
  if (is_split) add_column_sums(plan, result, product.result, false);
}

}  // namespace

void add_float_tiles(Plan& plan, const Product& product, const ProductSize& size, Ref a, const Stored& b) {
  launch_product_tiles(
      plan, "product", product, size, a, b,
      {{"a_across", product.transpose_a}, {"b_across", !product.transpose_b}, {"wide_a", a.rows_are_aligned(16)}});
}

void add_rounded_tiles(Plan& plan, const Product& product, const ProductSize& size, const Rounded& a,
                       const Rounded& b) {
  std::vector<Argument> arguments = {{"kAAcross", product.transpose_a},
                                     {"kBAcross", !product.transpose_b},
                                     {"kDecodes", !b.factors && !is_narrow(plan, b.matrix.form)}};
  if (plan.traits().narrow == Precision::kF16) {
    arguments.insert(arguments.end(), {{"a_factors", a.factors},
                                       {"b_factors", b.factors},
                                       {"a_factor_step", a.factor_step},
                                       {"b_factor_step", b.factor_step}});
  }
  launch_product_tiles(plan, "rounded_product", product, size, a.matrix.data, b.matrix, std::move(arguments));
}

}  // namespace treadle::gpu
