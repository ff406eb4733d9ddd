#include "backends/gpu/lowering/product_methods.h"

namespace treadle::gpu {

bool library_takes(const Plan& plan, const ProductSize& size) {
  constexpr double kLeastOperations = 0x1p25;
  return rounds_operands(plan) && size.work({}).operations >= kLeastOperations && plan.has_kernel("library_product");
}

bool add_if_library_product(Plan& plan, const Product& product, const ProductSize& size, const Rounded& a, Rounded b) {
  constexpr int64_t kRowsThatRepayDecoding = 384;  // Fewer are done sooner by a kernel that decodes as it goes.
  constexpr int64_t kWorkspaceBytes = 32 << 20;    // What NVIDIA advises for Hopper.
  const Ref& result = product.result;
  const Ref& addend = product.addend;
  const bool adds_row = addend && addend.rows == 1;
  const bool addend_fits = adds_row ? product.addend_scale == 1 && !result.is_narrow()
                                    : addend.columns == result.columns && addend.is_narrow() == result.is_narrow();
  const bool decodes = !is_narrow(plan, b.matrix.form);
  if (!product.parts.is_whole() || !result.rows_are_aligned(16) || !addend.starts_aligned(16) ||
      (addend && !addend_fits) || (decodes && size.m < kRowsThatRepayDecoding) || !library_takes(plan, size)) {
    return false;
  }
  if (decodes) b = expanded(plan, b.matrix);
  const int64_t addend_stride = adds_row ? 0 : addend.columns;
  plan.launch("library_product", 1,
              {{"a", a.matrix.data},
               {"b", b.matrix.data},
               {"addend", addend},
               {"result", result},
               {"workspace", plan.temporary(1, kWorkspaceBytes, 1)},
               {"rows", size.m},
               {"columns", size.n},
               {"depth", size.k},
               {"a_stride", a.matrix.data.columns},
               {"b_stride", b.matrix.form.row_bytes() / 2},
               {"addend_stride", addend ? addend_stride : -1},
               {"result_stride", result.columns},
               {"a_across", product.transpose_a},
               {"b_across", !product.transpose_b},
               {"narrow_result", result.is_narrow()},
               {"workspace_bytes", kWorkspaceBytes},
               {"scale", product.scale},
               {"addend_scale", product.addend_scale}},
              size.work(product.parts));
  return true;
}

}  // namespace treadle::gpu
