// The bytecode of pointwise.kernel. The host, which writes it, includes this too.
#ifndef FORMULA_CODE_INC
#define FORMULA_CODE_INC

// An instruction is four bytes, from the lowest: operation, target, operand a, operand b.
CONSTANT uint kDoAdd = 0U;
CONSTANT uint kDoSubtract = 1U;
CONSTANT uint kDoMultiply = 2U;
CONSTANT uint kDoDivide = 3U;
CONSTANT uint kDoMinimum = 4U;
CONSTANT uint kDoMaximum = 5U;
CONSTANT uint kDoLess = 6U;
CONSTANT uint kDoSigmoid = 7U;
CONSTANT uint kDoSqrt = 8U;
CONSTANT uint kDoInverseSqrt = 9U;
CONSTANT uint kDoExp = 10U;
CONSTANT uint kDoSoftplus = 11U;
CONSTANT uint kDoTanh = 12U;
CONSTANT uint kDoNormalCdf = 13U;
CONSTANT uint kDoSumSegment = 14U;
// These leave the latest result as it is.
CONSTANT uint kDoAccumulate = 15U;    // Adds to a register that lasts from row to row.
CONSTANT uint kDoStore = 16U;         // The target is an output, and b is its form, as for reading.
CONSTANT uint kDoStoreSegment = 17U;  // One number for each segment.

// An operand or a target is a register's number, or else:
CONSTANT uint kFirstConstant = 32U;
CONSTANT uint kLatest = 255U;  // The latest result, which needs no register.

// Where a quad of an input is.
CONSTANT uint kReadWide = 0U;       // At its own columns, aligned.
CONSTANT uint kReadUnaligned = 1U;  // At its own columns.
CONSTANT uint kReadPeriodic = 2U;   // In a short row that repeats, aligned.
CONSTANT uint kReadShared = 3U;     // All four are one number.
CONSTANT uint kReadScattered = 4U;  // Each is found alone.
CONSTANT uint kReadNarrow = 5U;     // At its own columns, in 16 bits.

#endif
