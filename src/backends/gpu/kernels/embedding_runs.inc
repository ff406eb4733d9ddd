// An embedding's gradient. Tokens are sorted by id, so each row of the table has one run of them, and are cut into
// chunks of equal length, so a frequent id is no slower than any other. The chunk in which a run starts adds its part
// to the table. Each later chunk leaves its part in `carries`, which a second launch adds.
//
// A strip is 128 columns, four for each of 32 neighbouring threads.
#ifndef EMBEDDING_RUNS_INC
#define EMBEDDING_RUNS_INC

#include "quads.inc"
#include "sorted.inc"

OUTPUT(Floats, table)
OUTPUT(Float4s, carries)  // [chunks, strips * kStripThreads]
PARAMETER(int, table_rows)
PARAMETER(int, width)
PARAMETER(int, strips)
PARAMETER(bool, aligned)

CONSTANT int kChunkTokens = 32;
CONSTANT int kStripThreads = 32;

// -1 before the first token, and table_rows for an id outside the table or after the last token.
FN int id_at(int place) { return place < 0 ? -1 : (place < key_count ? sorted_keys.at[place] : table_rows); }
FN int own_column(int strip) { return 4 * (strip * kStripThreads + thread_index() % kStripThreads); }
FN Float4s carries_of(int chunk) { return ROW(Float4s, carries, chunk, strips * kStripThreads); }

FN void add_to_table(int id, int column, vec4 sum) {
  Floats row = ROW(Floats, table, id, width);
  store_quad(row, column, width, aligned, load_quad(row, column, width, aligned) + sum);
}

#endif
