// Attention's 16-bit operands, in chunks of eight numbers: what attention_rounding leaves, or else narrow values or an
// aligned float16 cache where they lie.
#ifndef ATTENTION_ROUNDED_INC
#define ATTENTION_ROUNDED_INC

#include "attention_chunks.inc"
#include "attention_tiles.inc"

PARAMETER(bool, queries_in_place)  // Only if no heads share keys.
PARAMETER(bool, keys_in_place)

// Consecutive queries or keys of this group's head. What is not present may hold anything, or not exist.
struct Rows {
  Word4s chunks;
  int stride;
  int chunk_count;
  Span present;  // Counted from the first.
};

FN Rows rows_at(Word4s chunks, int stride, int width, int first, Span present) {
  Rows rows;
  rows.chunks = chunks;
  rows.stride = stride;
  rows.chunk_count = (width + 7) / 8;
  rows.present = span_of(present.begin - first, present.end - first);
  return rows;
}

FN Rows query_rows(Word4s matrix, int width, int first, Span present) {
  const int chunks = padded_chunks(width);
  const int index = queries_in_place ? first * kv_heads + kv_head : arranged_query(first);
  return rows_at(ROW(Word4s, matrix, index, chunks), queries_in_place ? kv_heads * chunks : chunks, width, first,
                 present);
}

// In a cache they end with the page.
FN Rows key_rows(Word4s matrix, int width, int first, Span present) {
  const int chunks = paged ? width / 8 : padded_chunks(width);
  const int index = keys_in_place ? key_head_index(first) : kv_head * tokens + first;
  return rows_at(ROW(Word4s, matrix, index, chunks), keys_in_place ? kv_heads * chunks : chunks, width, first, present);
}

FN bool has_chunk(Rows rows, int row, int chunk) { return holds(rows.present, row) && chunk < rows.chunk_count; }

#endif
