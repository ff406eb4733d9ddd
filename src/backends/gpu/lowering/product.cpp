#include "backends/gpu/lowering/few_rows.h"
#include "backends/gpu/lowering/product_methods.h"

namespace treadle::gpu {
namespace {

ProductSize size_of_product(const Product& product, const Stored& b) {
  const Parts& parts = product.parts;
  const int64_t m = product.result.rows / (parts.division == Parts::kRowRanges ? 1 : parts.count);
  if (parts.division == Parts::kDepthRanges) return {m, b.columns(), parts.b_picks ? parts.b_picks.size() : b.rows()};
  const int64_t b_rows = (b.rows() + parts.b_gap) / parts.count - parts.b_gap;
  return product.transpose_b ? ProductSize{m, b_rows, b.columns()} : ProductSize{m, b.columns(), b_rows};
}

bool add_if_few_rows(Plan& plan, const Product& product, const ProductSize& size, Ref a, const Stored& b) {
  if (size.m > kFewRows || product.transpose_a || !product.parts.is_whole() || a.columns != size.k ||
      product.result.columns != size.n) {
    return false;
  }
  const auto* id = std::get_if<ValueId>(&product.a);
  add_few_rows_product(plan, {.x = a,
                              .weight = b,
                              .y = product.result,
                              .in_by_out = !product.transpose_b,
                              .scale = product.scale,
                              .addend = product.addend,
                              .addend_scale = product.addend_scale,
                              .x_value = id == nullptr ? std::nullopt : std::optional(*id)});
  return true;
}

}  // namespace

void add_product(Plan& plan, const Product& product) {
  const Stored b = product.exact ? stored(floats_of(plan, product.b)) : stored_of(plan, product.b);
  const ProductSize size = size_of_product(product, b);
  if (!std::holds_alternative<Rounded>(product.a) && !std::holds_alternative<Rounded>(product.b)) {
    const Ref a = floats_of(plan, product.a);
    if (add_if_few_rows(plan, product, size, a, b)) return;
    // The matrix kernels have no variant that both transposes a and decodes b, which no model needs.
    const bool is_unusual = product.transpose_a && b.form.encoding > Encoding::kAlignedFloats;
    if (product.exact || is_unusual || !rounds_operands(plan)) return add_float_tiles(plan, product, size, a, b);
  }
  const Rounded left = rounded_a(plan, product.a, product.transpose_a);
  const Rounded right = rounded_b(plan, product.b, product.transpose_b);
  if (!add_if_library_product(plan, product, size, left, right)) add_rounded_tiles(plan, product, size, left, right);
}

}  // namespace treadle::gpu
