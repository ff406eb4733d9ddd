// A few rows, from round_to_bytes.kernel, times a weight of codes [out, in], in integers. A thread takes a block of its
// lines at a time. The kernel defines:
//   int dot_bytes(uint a, uint b, int sum)   adds the products of signed bytes
//   uvec2 look_up_levels(uint word)          the nonlinear levels of the two steps in a word of the low plane
#ifndef FEW_ROWS_CODED_INC
#define FEW_ROWS_CODED_INC

#include "few_rows.inc"
#include "stored.inc"

OPTION(kBits, 2 | 3 | 4 | 5 | 6 | 8)
INPUT(Word4s, rounded)

// A block of each line: first its planes' words, and then a byte for each code.
uvec4 first_halves[kLines];
uvec4 second_halves[kLines];
uvec2 high_words[kLines];
vec4 line_scales[kLines];

// As round_to_bytes.kernel describes it.
struct ByteBlock {
  uvec4 first;
  uvec4 second;
  vec4 totals;
};

FN ByteBlock x_block(int row, int block, int blocks) {
  Word4s source = ROW(Word4s, rounded, row, 3 * blocks);
  ByteBlock found;
  found.first = source.at[block];
  found.second = source.at[blocks + block];
  found.totals = Float4s(source).at[2 * blocks + block];
  return found;
}

FN void load_block(int line, Words row, int block) {
  if (kBits == 8) {
    first_halves[line] = Word4s(row).at[2 * block];
    second_halves[line] = Word4s(row).at[2 * block + 1];
  } else if (kBits >= 4) {
    first_halves[line] = Word4s(row).at[block];
  } else {
    const uvec2 words = Word2s(row).at[block];
    first_halves[line] = uvec4(words.x, words.y, 0U, 0U);
  }
  high_words[line] = uvec2(0U);
  if (kBits == 6) high_words[line] = Word2s(row).at[(stored_high_plane >> 1) + block];
  if (kBits == 3 || kBits == 5) high_words[line].x = row.at[stored_high_plane + block];
  line_scales[line] = block_scales(row, block, kBits);
}

FN uvec4 four_steps(uvec4 low, uvec2 high, int first_step) {
  const int low_bits = low_plane_bits(kBits);
  uvec4 steps;
  UNROLL for (int i = 0; i < 4; ++i) {
    const int step_index = first_step + i;
    steps[i] = step_codes(low[step_index * low_bits / 8], high[step_index * (kBits - low_bits) / 8], step_index, kBits);
  }
  return steps;
}

FN void unpack_blocks() {
  if (kBits == 4 && stored_levels() == kNonlinearLevels) {
    UNROLL for (int line = 0; line < kLines; ++line) {
      const uvec4 low = first_halves[line];
      first_halves[line] = uvec4(look_up_levels(low.x), look_up_levels(low.y));
      second_halves[line] = uvec4(look_up_levels(low.z), look_up_levels(low.w));
    }
  } else if (kBits < 8) {
    UNROLL for (int line = 0; line < kLines; ++line) {
      second_halves[line] = four_steps(first_halves[line], high_words[line], 4);
      first_halves[line] = four_steps(first_halves[line], high_words[line], 0);
    }
  }
}

FN int dot_sixteen(uvec4 a, uvec4 b, int sum) {
  UNROLL for (int i = 0; i < 4; ++i) sum = dot_bytes(a[i], b[i], sum);
  return sum;
}

FN float add_block_product(int line, ByteBlock x, float sum) {
  const vec4 totals = x.totals;
  const vec4 scales = line_scales[line];
  const int first_dot = dot_sixteen(first_halves[line], x.first, 0);
  if (!may_have_two_groups(kBits)) {
    const float both = float(dot_sixteen(second_halves[line], x.second, first_dot));
    return fma(scales.x * both, totals.x, fma(scales.y, totals.w, sum));
  }
  const float both = fma(scales.z, float(dot_sixteen(second_halves[line], x.second, 0)), scales.x * float(first_dot));
  return fma(both, totals.x, fma(scales.y, totals.y, fma(scales.w, totals.z, sum)));
}

FN void add_products(Operands operands, int block, int blocks) {
  UNROLL for (int line = 0; line < kLines; ++line) {
    load_block(line, stored_row(weight, min(operands.first_line + line, operands.last_line)), block);
  }
  ByteBlock x;
  if (kRows == 1) x = x_block(operands.first_row, block, blocks);  // In flight with the weights.
  unpack_blocks();
  UNROLL for (int row = 0; row < kRows; ++row) {
    if (kRows > 1) x = x_block(x_row(operands, row), block, blocks);
    UNROLL for (int line = 0; line < kLines; ++line) {
      sums[row * kLines + line] = add_block_product(line, x, sums[row * kLines + line]);
    }
  }
}

FN void run() {
  const int blocks = stored_columns >> 5;
  clear_sums();
  for (int choice = place_of_squad(); choice < choices; choice += squads_in_team()) {
    const Operands operands = operands_for(choice);
    if (operands.first_row < 0) break;
    for (int block = place_in_squad(); block < blocks; block += squad_size()) add_products(operands, block, blocks);
  }
  store_sums();
}

#endif
