// One head of one row, in float32, narrow, or in a float16 cache, at any width. It reads as zeros past its end.
#ifndef ATTENTION_HEADS_INC
#define ATTENTION_HEADS_INC
#include "narrow_quads.inc"

PARAMETER(bool, aligned)  // Every head starts at a multiple of 16 bytes, and is made of whole fours.

struct Head {
  Words words;
  int first;  // Numbers between `words` and the head.
  int width;  // Zero for a head that is not there.
  bool holds_halves;
  bool narrow;
};

// `index` counts the heads of all rows, which are `stride` numbers apart.
FN Head float_head(Floats matrix, int index, int stride, int width) {
  Head head;
  head.words = ROW(Words, matrix, index, stride);
  head.first = 0;
  head.width = width;
  head.holds_halves = false;
  head.narrow = false;
  return head;
}

FN Head any_head(Floats matrix, int index, int stride, int width, bool narrow) {
  Head head = float_head(matrix, index, narrow ? stride / 2 : stride, width);
  head.narrow = narrow;
  return head;
}

// Two heads of halves always fill whole words.
FN Head stored_head(Floats matrix, int index, int stride, int width, bool holds_halves) {
  Head head = float_head(matrix, holds_halves ? index / 2 : index, stride, width);
  head.first = holds_halves ? index % 2 * stride : 0;
  head.holds_halves = holds_halves;
  return head;
}

FN vec4 unpack_four_halves(uint low, uint high) { return vec4(unpackHalf2x16(low), unpackHalf2x16(high)); }

FN float load_number(Head head, int column) {
  if (column >= head.width) return 0.0F;
  if (!head.holds_halves) return uintBitsToFloat(head.words.at[column]);
  const int index = head.first + column;
  return unpackHalf2x16(head.words.at[index / 2] >> (index % 2 * 16)).x;
}

// `column` is a multiple of four.
FN vec4 load_four(Head head, int column) {
  if (column >= head.width) return vec4(0.0F);
  if (head.narrow) return load_narrow_quad(Floats(head.words), column);
  if (!aligned) {
    return vec4(load_number(head, column), load_number(head, column + 1), load_number(head, column + 2),
                load_number(head, column + 3));
  }
  if (!head.holds_halves) return Float4s(head.words).at[column / 4];
  const uvec2 words = Word2s(head.words).at[(head.first + column) / 4];
  return unpack_four_halves(words.x, words.y);
}

// Stores are not for a cache, and drop what lies past the end.
FN void store_two(Head head, int column, vec2 numbers) {
  if (column >= head.width) return;
  if (head.narrow) {
    head.words.at[column / 2] = pack_narrow(numbers);
    return;
  }
  if (aligned) {
    Float2s(head.words).at[column / 2] = numbers;
    return;
  }
  Floats(head.words).at[column] = numbers.x;
  if (column + 1 < head.width) Floats(head.words).at[column + 1] = numbers.y;
}

FN void store_four(Head head, int column, vec4 numbers) {
  if (aligned && !head.narrow && column < head.width) {
    Float4s(head.words).at[column / 4] = numbers;
  } else {
    store_two(head, column, vec2(numbers.x, numbers.y));
    store_two(head, column + 2, vec2(numbers.z, numbers.w));
  }
}

#endif
