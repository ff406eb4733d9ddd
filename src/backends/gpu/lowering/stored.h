// Weights as kernels read them. A constant has one compact form, which serves decoding, prefill and lookups alike.
// kernels/stored.inc reads it, and describes the layouts.
#pragma once

#include "backends/gpu/plan.h"
#include "core/codes.h"

namespace treadle::gpu {

// In the order of stored.inc's constants.
enum class Encoding : uint8_t {
  kFloats,
  kAlignedFloats,  // Every row starts at a multiple of 16 bytes, as in all that follow.
  kHalves,
  kScaledHalves,
  kBF16,
  kCodes,
};

// Each row is on its own. A stack of matrices is the rows of one after another.
struct StoredForm {
  Encoding encoding = Encoding::kFloats;
  int64_t columns = 0;
  CodeForm codes{};  // Only for kCodes.

  int64_t row_bytes() const;
};

struct Stored {
  Ref data;  // Its rows are the matrix's, whatever its columns count.
  StoredForm form;

  int64_t rows() const { return data.rows; }
  int64_t columns() const { return form.columns; }
  Stored part(int64_t first_row, int64_t count) const { return {data.part(first_row, count), form}; }
};

// Of a constant. At Precision::kF32 it is the exact values in float32.
StoredForm stored_form(const TensorType& type, Precision precision);

// A constant in its compact form, and any other value where it lies.
Stored stored(Plan& plan, ValueId id);
// Constants of one type, as one stack.
Stored stored_stack(Plan& plan, std::span<const ValueId> matrices);
// Float32 numbers where they lie.
Stored stored(Ref floats);

// `arguments`, and those that stored.inc declares. The kernel declares the matrix itself, as INPUT(Words, name).
std::vector<Argument> with_form(const StoredForm& form, std::vector<Argument> arguments);

}  // namespace treadle::gpu
