// How a group of flash attention finds its work. It owns a tile of one key-value head's queries, and visits the keys
// that they see; or, for the gradients of keys and values, it owns keys and visits queries.
//
// Query r is token r / sharing_heads in the head r % sharing_heads of those that share the keys, so these heads share a
// tile too. Without a cache a key is a token of the batch, and tiles take no notice of where sequences end. With one, a
// key is a position, and each sequence of several tokens has tiles of its own. Single tokens are left to decoding.
#ifndef ATTENTION_TILES_INC
#define ATTENTION_TILES_INC

#include "attention_form.inc"
#include "attention_heads.inc"

PARAMETER(bool, paged)
PARAMETER(int, tile_count)
PARAMETER(int, column_blocks)  // Groups for one tile, where one has no room for a whole head's results.

int kv_head;
int column_block;
Span owned;
Span visited;
Sequence paged_sequence;

// The keys that an owned query sees, or the queries that see an owned key. Neither bound falls as `index` rises.
FN Span partners_of(int index, bool owns_keys) {
  if (index >= owned.end) return span_of(0, 0);
  const int token = owns_keys ? index : index / sharing_heads;
  if (paged) {
    return visible_keys(paged_sequence.position + token - paged_sequence.start,
                        paged_sequence.position + paged_sequence.count);
  }
  const int row = sequence_row_of(token);
  if (row == sequence_capacity) return span_of(0, 0);
  const Sequence sequence = sequence_at(row);
  const int position = token - sequence.start;
  const Span span = owns_keys ? seeing_queries(position, sequence.count) : visible_keys(position, sequence.count);
  const int per_token = owns_keys ? sharing_heads : 1;
  return span_of((sequence.start + span.begin) * per_token, (sequence.start + span.end) * per_token);
}

// Each sequence may waste one tile, so its first follows from its own row of the table.
FN int first_paged_tile(int row, int size) { return sequence_at(row).start * sharing_heads / size + row; }

FN Span paged_tile(int tile, int size) {
  int row = 0;
  for (int high = sequence_capacity; high - row > 1;) {
    const int middle = (row + high) / 2;
    if (first_paged_tile(middle, size) <= tile) {
      row = middle;
    } else {
      high = middle;
    }
  }
  paged_sequence = sequence_at(row);
  const int begin = paged_sequence.start * sharing_heads + (tile - first_paged_tile(row, size)) * size;
  const int end = min(begin + size, (paged_sequence.start + paged_sequence.count) * sharing_heads);
  return span_of(begin, paged_sequence.count > 1 ? end : begin);
}

// Returns whether the group owns anything. Late queries and early keys have the most partners, so they start first.
FN bool find_tile(int size, bool owns_keys) {
  column_block = group_index() % column_blocks;
  kv_head = group_index() / column_blocks % kv_heads;
  const int order = group_index() / column_blocks / kv_heads;
  const int tile = owns_keys ? order : tile_count - 1 - order;
  const int per_token = owns_keys ? 1 : sharing_heads;
  owned = paged ? paged_tile(tile, size) : span_of(tile * size, min((tile + 1) * size, tokens * per_token));
  if (owned.begin >= owned.end) return false;
  const int last = max(owned.begin, min(owned.end, first_padding_token() * per_token) - 1);
  visited = span_of(partners_of(owned.begin, owns_keys).begin, partners_of(last, owns_keys).end);
  return true;
}

// Steps of a size that divides a page then never cross one.
FN int first_step(int size) { return visited.begin / size * size; }

// These two number a head among those of all rows.
FN int query_head_index(int query) {
  return (query / sharing_heads * kv_heads + kv_head) * sharing_heads + query % sharing_heads;
}

FN int key_head_index(int key) { return (paged ? cache_row(paged_sequence.slot, key) : key) * kv_heads + kv_head; }

// A query's place in what is arranged by key-value head first.
FN int arranged_query(int query) { return kv_head * tokens * sharing_heads + query; }

// The head is empty outside `present`.
FN Head query_head(Floats matrix, int width, int query, Span present) {
  return float_head(matrix, query_head_index(query), width, holds(present, query) ? width : 0);
}

FN Head key_head(Floats matrix, int stride, int width, int key, Span present, bool holds_halves) {
  if (!holds(present, key)) return float_head(matrix, 0, 0, 0);
  return stored_head(matrix, key_head_index(key), stride, width, holds_halves);
}

FN Head side_head(bool of_keys, Floats matrix, int width, int index, Span present) {
  return of_keys ? key_head(matrix, width, width, index, present, false) : query_head(matrix, width, index, present);
}

#endif
