// The ways in which add_product() may run a product. The operands are those that it has prepared.
#pragma once

#include "backends/gpu/lowering/product.h"

namespace treadle::gpu {

struct ProductSize {
  int64_t m;  // With ranges, m or k is that of all parts together.
  int64_t n;
  int64_t k;

  Work work(const Parts& parts) const {
    return {2 * static_cast<double>(m * n) * static_cast<double>(k) *
            static_cast<double>(parts.division == Parts::kInterleaved ? parts.count : 1)};
  }
};

// Whether a vendor's library would take a whole product of this size.
bool library_takes(const Plan& plan, const ProductSize& size);
// False if the library cannot do it, or would not gain.
bool add_if_library_product(Plan& plan, const Product& product, const ProductSize& size, const Rounded& a, Rounded b);

void add_float_tiles(Plan& plan, const Product& product, const ProductSize& size, Ref a, const Stored& b);
void add_rounded_tiles(Plan& plan, const Product& product, const ProductSize& size, const Rounded& a, const Rounded& b);

}  // namespace treadle::gpu
