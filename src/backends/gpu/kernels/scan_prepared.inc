// What scan_prepare leaves for scan_recurrence. Given the state S at its start, a chunk with the inputs X does
//
//   feedback = feedback_readers S + feedback_mix X
//   output   = output_readers S + output_mix X
//   S        = diag(faded) S + feedback_writersᵀ feedback + input_writersᵀ X
//
// Forward, X is v, the feedback is u = Sᵀ a, and the output is o. The backward pass is the same recurrence in reverse,
// with a and b exchanged, and q and k: S is the state's gradient, X is do, the feedback is du, and the output is dv.
// Where b is k, the forward feedback is u + v and needs no input writers, and the backward one is dv and the only
// output.
//
// Each head of each token has a row, in the order in which the chunk takes them. It holds the parts below, each padded
// with zeros to whole key blocks, and then the two mixes. Only a chunk's first row has `faded`.
#include "scan_shape.inc"

PARAMETER(bool, reverse)
PARAMETER(int, shortest)  // Shorter sequences are left to scan_steps.

CONSTANT int kFeedbackReaders = 0;
CONSTANT int kOutputReaders = 1;
CONSTANT int kFeedbackWriters = 2;
CONSTANT int kInputWriters = 3;
CONSTANT int kFaded = 4;
CONSTANT int kMixes = 5;

FN int part_start(int part) { return part * key_blocks() * kKeyBlock; }
FN int prepared_width() { return part_start(kMixes) + 2 * kChunk; }
FN bool has_output_readers() { return has_b || !reverse; }
FN bool has_input_writers() { return has_b || reverse; }

// Which of a chunk's `count` tokens comes at a place in its order, and the other way round.
FN int in_order(int place, int count) { return reverse ? count - 1 - place : place; }
