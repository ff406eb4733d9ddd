// The operands of products, and their 16-bit copies for matrix instructions.
#pragma once

#include <variant>

#include "backends/gpu/lowering/stored.h"

namespace treadle::gpu {

// A matrix in the device's 16-bit format, or one that a kernel decodes into it.
struct Rounded {
  Stored matrix;
  Ref factors;               // Float32 numbers that restore the rows' size, if they were scaled.
  int64_t factor_step = -1;  // Words from one row's factor to the next: 0 if they share one, negative without any.
};

// A value is better than its Ref: a constant is then read in its stored form, and a rounded copy is shared.
using Operand = std::variant<ValueId, Ref, Stored, Rounded>;

// Whether products round their operands: the precision allows it, and the device has matrix instructions.
bool rounds_operands(const Plan& plan);
// Room for one, whose rows a kernel must pad with zeros to a multiple of 8 numbers.
Rounded rounded_temporary(Plan& plan, int64_t rows, int64_t columns);
bool is_narrow(const Plan& plan, const StoredForm& form);

// The value itself, or its Rounded if it is kept narrow.
Operand operand_of(Plan& plan, ValueId id);
// Room that the kernel which makes a temporary fills as well, to spare products the rounding. None unless they want it.
Ref narrow_copy_to_fill(Plan& plan, ValueId id);

Ref floats_of(Plan& plan, const Operand& operand);
// Without rounding anything.
Stored stored_of(Plan& plan, const Operand& operand);

// Float16 is scaled by a power of two. Unless it is transposed, a has one for each row, so none suffers for another.
Rounded rounded_a(Plan& plan, const Operand& a, bool transposed);
// Stored weights stay as they are, since a copy would cost more than it saves.
Rounded rounded_b(Plan& plan, const Operand& b, bool transposed);
// A bfloat16 copy, for a library that cannot decode weights.
Rounded expanded(Plan& plan, const Stored& matrix);

}  // namespace treadle::gpu
