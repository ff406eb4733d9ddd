// How a product of a few rows with a weight [out, in] is shared among threads. A row of the weight is called a line.
//
// A team of neighbouring threads multiplies kLines lines by kRows rows. Its members take turns along the lines, so
// their loads are contiguous, and add up their sums at the end. The smaller the weight, the larger the teams.
//
// With experts, kRows is 1, and a row of y is one of an Assignment's rows or a token. For a token the team splits into
// squads, which take turns at the token's choices.
#ifndef FEW_ROWS_INC
#define FEW_ROWS_INC

#include "few_rows_arguments.inc"
#include "stored.inc"

OPTION(kRows, 1 | 4 | 8)
INPUT(Ints, starts)
INPUT(Ints, assigned)  // The Assignment's rows if `to_tokens`, or else its tokens.
PARAMETER(bool, has_experts)
PARAMETER(bool, to_tokens)
PARAMETER(int, choices)    // For each row of y: 1 unless `to_tokens`.
PARAMETER(int, team_bits)  // Logarithms of sizes. A team is at least a quad.
PARAMETER(int, squad_bits)

// Four lines share each load of x, and keep 64 bytes or more in flight for each thread.
CONSTANT int kLines = 4;
CONSTANT int kSums = kRows * kLines;
CONSTANT int kQuads = kThreads / 4;

SHARED(float, quad_sums, kSums*(kQuads + 1))  // Padded, so that reading one quad's sums meets every bank.

float sums[kSums];  // [kRows, kLines]

// What a thread multiplies for one choice. Indices past the last ones must repeat those.
struct Operands {
  int first_row;  // Of x. Negative if there is nothing to do.
  int first_line;
  int last_line;
};

// Groups that read the same lines are neighbours, so the cache serves all but the first.
FN int row_tiles() { return (rows + kRows - 1) / kRows; }
FN int first_result_row() { return group_index() % row_tiles() * kRows; }
FN int first_line_of(int team) { return (group_index() / row_tiles() * (kThreads >> team_bits) + team) * kLines; }

FN int squad_size() { return 1 << squad_bits; }
FN int place_in_squad() { return thread_index() & (squad_size() - 1); }
FN int squads_in_team() { return 1 << (team_bits - squad_bits); }
FN int place_of_squad() { return (thread_index() >> squad_bits) & (squads_in_team() - 1); }

FN int expert_of(int row) {
  int expert = 0;
  for (int stride = 1 << findMSB(matrices); stride > 0; stride /= 2) {
    if (expert + stride < matrices && starts.at[expert + stride] <= row) expert += stride;
  }
  return expert;
}

FN Operands operands_for(int choice) {
  Operands operands;
  operands.first_row = first_result_row();
  int matrix = kRows == 1 && matrices > 1 ? operands.first_row % matrices : 0;
  if (kRows == 1 && has_experts) {
    operands.first_row = assigned.at[first_result_row() * choices + choice];
    matrix = expert_of(to_tokens ? operands.first_row : first_result_row());
  }
  operands.first_line = matrix * matrix_stride + first_line_of(thread_index() >> team_bits);
  operands.last_line = matrix * matrix_stride + y_columns - 1;
  return operands;
}

// Asks for the start of each of the group's lines. Whole lines of a large weight would push each other out of the
// cache.
FN void prefetch() {
  const int line = first_line_of(0) + thread_index();
  if (matrices > 1 || stored_encoding() == kStoredFloats) return;
  if (line < min(first_line_of(kThreads >> team_bits), y_columns)) {
    prefetch_words(stored_row(weight, line), min(stored_row_words, 256));
  }
}

FN int x_row(Operands operands, int row) {
  return row == 0 ? operands.first_row : min(operands.first_row + row, rows - 1);
}

FN void clear_sums() { UNROLL for (int i = 0; i < kSums; ++i) sums[i] = 0.0F; }

FN void store_sums() {
  UNROLL for (int i = 0; i < kSums; ++i) {
    float sum = sums[i] + shuffle_xor(sums[i], 1);
    sum += shuffle_xor(sum, 2);
    if ((thread_index() & 3) == 0) quad_sums[i * (kQuads + 1) + (thread_index() >> 2)] = sum;
  }
  sync_group();
  const int team_quads = 1 << (team_bits - 2);
  for (int result = thread_index(); result < kSums * (kThreads >> team_bits); result += kThreads) {
    const int team = result / kSums;
    const int i = result % kSums;
    float sum = 0.0F;
    for (int quad = 0; quad < team_quads; ++quad) sum += quad_sums[i * (kQuads + 1) + team * team_quads + quad];
    set_result(first_result_row() + i / kLines, first_line_of(team) + i % kLines, sum);
  }
}

#endif
