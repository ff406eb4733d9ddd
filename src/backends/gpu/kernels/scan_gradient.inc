// The gradients of q, k, g, a and b, for one key block of a chunk, once both recurrences have run.
//
// Every contribution to the loss is a writer (k or b) times a reader (q or a) times the decays between them. Products
// over the value columns give each pair's weight, and what passes between the chunk and the states at its two ends.
// Then a thread sums one key of all the readers, or of all the writers, by Horner's rule, which never divides by a
// decay.
#include "scan_operands.inc"
#include "scan_start.inc"

INPUT(Floats, checkpoints)
INPUT(Floats, dcheckpoints)
// What k and b wrote: v and u, or where b is k only their sum. Then the gradients of what q and a read: do and du.
INPUTS(Floats, values, 4)
OUTPUT(Floats, dq)
OUTPUT(Floats, dk)
OUTPUT(Floats, dg)
OUTPUT(Floats, da)
OUTPUT(Floats, db)

CONSTANT int kDepth = 32;  // Value columns at a time.

// The rows of the products' operands.
CONSTANT int kWritten = 0;
CONSTANT int kRead = 2 * kChunk;
CONSTANT int kFirstState = 4 * kChunk;
CONSTANT int kLastGradient = kFirstState + kKeyBlock;
FN Panel operand_panel() { return panel_at(0, kLastGradient + kKeyBlock); }

// The products' results then take their place. A side is the readers (0) or the writers (1), and counts tokens from the
// end whose state it meets: the readers from the first, and the writers from the last.
FN int through_state_index(int side, int kind, int place, int key) {
  return ((2 * side + kind) * kChunk + place) * kKeyBlock + key;
}
// [own place, partner's place]: a quad of the weights' gradients, as [own kind, partner's kind].
FN Panel pair_panel(int side) { return panel_at(kChunk * kKeyBlock + side * kChunk * (kChunk + 2), kChunk); }
FN int place_on(int side, int t) { return side == 0 ? t : kChunk - 1 - t; }

FN int first_key() { return group_index() % key_blocks() * kKeyBlock; }

// Sixteen rows, of which `count` exist.
FN vec4 operand_quad(Floats source, int first_row, int stride, int count, int first_column) {
  const int row = first_row + copied_row(kDepth / 4);
  const int column = first_column + 4 * copied_quad(kDepth / 4);
  return load_quad(source, row * stride + column, row < count ? value_dim - column : 0, kAligned);
}

FN void stage_operands(Sequence sequence, int head, int first, int count, int first_column) {
  Floats before = head_state(checkpoints, first / kChunk, head);
  Floats after = head_state(dcheckpoints, first / kChunk + 1, head);
  if (first == sequence.start) before = head_state(first_state, 0, head);
  const int keys_before = first > sequence.start || has_first_state ? key_dim : 0;
  const int keys_after = first + count < sequence.start + sequence.count ? key_dim : 0;
  vec4 quads[12];
  UNROLL for (int n = 0; n < 4; ++n) {
    Floats rows = head_row(values(n), first, head, value_dim);
    quads[n] = operand_quad(rows, 0, heads * value_dim, n != 1 || has_b ? count : 0, first_column);
    quads[4 + n] = operand_quad(before, first_key() + 16 * n, value_dim, keys_before, first_column);
    quads[8 + n] = operand_quad(after, first_key() + 16 * n, value_dim, keys_after, first_column);
  }
  sync_group();
  UNROLL for (int n = 0; n < 12; ++n) {
    set_quad(operand_panel(), 16 * n + copied_row(kDepth / 4), copied_quad(kDepth / 4), quads[n]);
  }
  sync_group();
}

// The a of token t + 1 reads the same state as the q of token t, so it takes that place. The first a, which meets no
// writer, goes round to the last.
FN int reader_place(int kind, int t) { return (t + kChunk - kind) % kChunk; }

FN void store_through_state(int side, int kind, int t, vec4 sums) {
  const int place = side == 0 ? reader_place(kind, t) : place_on(1, t);
  const int index = through_state_index(side, kind, place, 16 * team_index() + 4 * tile_quad());
  UNROLL for (int j = 0; j < 4; ++j) work[index + j] = sums[j];
}

FN void store_pairs(int t, vec4 sums) {
  const int reader_kind = team_index() / 2;
  const int writer_kind = team_index() % 2;
  const int reader = reader_place(reader_kind, t);
  UNROLL for (int j = 0; j < 4; ++j) {
    const int writer = 4 * tile_quad() + j;
    const float sum = t < reader_kind ? 0.0F : sums[j];
    work[work_index(pair_panel(0), writer, reader) + 2 * reader_kind + writer_kind] = sum;
    work[work_index(pair_panel(1), place_on(1, reader), place_on(1, writer)) + 2 * writer_kind + reader_kind] = sum;
  }
}

// A team has 16 keys of each side and kind, and one kind of pair. A writers' thread gets the product of its key's rows
// of the first state and of the last one's gradient.
FN float multiply_values(Sequence sequence, int head, int first, int count) {
  Tile through_state[4];
  UNROLL for (int n = 0; n < 4; ++n) through_state[n] = zero_tile();
  Tile pairs = zero_tile();
  float across = 0.0F;
  for (int first_column = 0; first_column < value_dim; first_column += kDepth) {
    stage_operands(sequence, head, first, count, first_column);
    for (int quad = 0; quad < kDepth / 4; quad += 4) {
      const Panel operands = corner(operand_panel(), 0, quad);
      const Panel first_state = corner(operands, kFirstState + 16 * team_index(), 0);
      const Panel last_gradient = corner(operands, kLastGradient + 16 * team_index(), 0);
      multiply(through_state[0], corner(operands, kRead, 0), first_state);
      multiply(through_state[1], corner(operands, kRead + kChunk, 0), first_state);
      multiply(through_state[2], corner(operands, kWritten, 0), last_gradient);
      if (has_b) multiply(through_state[3], corner(operands, kWritten + kChunk, 0), last_gradient);
      multiply(pairs, corner(operands, kRead + team_index() / 2 * kChunk, 0),
               corner(operands, kWritten + team_index() % 2 * kChunk, 0));
    }
    for (int quad = 0; quad < kDepth / 4 && thread_index() >= kKeyBlock; ++quad) {
      const int key = thread_index() - kKeyBlock;
      across +=
          dot(quad_of(operand_panel(), kFirstState + key, quad), quad_of(operand_panel(), kLastGradient + key, quad));
    }
  }
  sync_group();
  UNROLL for (int n = 0; n < 4; ++n) {
    store_through_state(n / 2, n % 2, tile_row(), through_state[n].upper);
    store_through_state(n / 2, n % 2, tile_row() + 8, through_state[n].lower);
  }
  store_pairs(tile_row(), pairs.upper);
  store_pairs(tile_row() + 8, pairs.lower);
  sync_group();
  return across;
}

// Where this thread's key of the chunk's first token is, and how many tokens have it.
int origin_token;
int origin_index;
int present;

FN Floats key_column(Floats matrix) {
  return OFFSET(Floats, ROW(Floats, matrix, origin_token, heads * key_dim), origin_index);
}
FN float key_at(Floats matrix, int t) { return number_or_zero(key_column(matrix), t * heads * key_dim, t < present); }
FN void set_key(Floats matrix, int t, float value) {
  Floats column = key_column(matrix);
  if (t < present) column.at[t * heads * key_dim] = value;
}

// Both kinds of a side, at a token.
FN vec2 keys_at(int side, int t) {
  return vec2(key_at(side == 0 ? q : k, t), side == 0 || has_b ? key_at(side == 0 ? a : b, t + 1 - side) : 0.0F);
}

FN vec2 weighted(vec4 pair, vec2 partner) {
  return vec2(pair.x * partner.x + pair.y * partner.y, pair.z * partner.x + pair.w * partner.y);
}

// Stores a side's gradients, and leaves in `work` the contributions that end or start at each token. Pairs with no
// decay between them are left out of those: they would cancel, and with strong decay their rounding would drown the
// rest. Returns, for a writer, the contributions that span the last token and reach later chunks.
FN float sum_side(int side, int key, float across) {
  vec2 partners[kChunk];
  float decays[kChunk];  // Between a place and the next.
  UNROLL for (int j = 0; j < kChunk; ++j) {
    partners[j] = keys_at(1 - side, place_on(side, j));
    decays[j] = exp(key_at(g, side == 0 ? (j + 1) % kChunk : kChunk - 1 - j));
    across *= decays[j];
  }
  if (side == 0) set_key(da, 0, work[through_state_index(0, 1, kChunk - 1, key)]);
  const float first_decay = side == 0 ? decays[kChunk - 1] : 1.0F;
  vec2 next_own = keys_at(side, place_on(side, 0));
  for (int i = 0; i < kChunk; ++i) {
    const vec2 own = next_own;
    next_own = keys_at(side, place_on(side, (i + 1) % kChunk));
    const vec2 from_state =
        vec2(work[through_state_index(side, 0, i, key)], work[through_state_index(side, 1, i, key)]);
    vec2 sums = from_state * first_decay;
    vec2 neighbour = partners[0];
    float faded = 1.0F;
    UNROLL for (int j = 0; j < kChunk - 1; ++j) {
      if (j < i) {
        sums = (sums + weighted(quad_of(pair_panel(side), j, i), partners[j])) * decays[j];
        faded *= decays[j];
        neighbour = partners[j + 1];
      }
    }
    const bool is_faded = side == 0 || i > 0;
    if (is_faded) across += faded * dot(own, from_state);
    work[through_state_index(side, 0, i, key)] = is_faded ? dot(own, sums) : 0.0F;
    sums += weighted(quad_of(pair_panel(side), i, i), neighbour);
    const int t = place_on(side, i);
    set_key(side == 0 ? dq : dk, t, sums.x);
    if (side == 0 || has_b) set_key(side == 0 ? da : db, t + 1 - side, sums.y);
  }
  return across;
}

FN void visit_chunk(Sequence sequence, int head, int first, int count) {
  const int side = thread_index() / kKeyBlock;
  const int key = thread_index() % kKeyBlock;
  origin_token = first;
  origin_index = head * key_dim + first_key() + key;
  present = first_key() + key < key_dim ? count : 0;
  // The gradient of g is the sum of the contributions that span its token. It follows from the next token's.
  float spanning = sum_side(side, key, multiply_values(sequence, head, first, count));
  sync_group();
  for (int t = kChunk - 1; t >= 0 && side == 1; --t) {
    spanning += work[through_state_index(0, 0, t, key)] - work[through_state_index(1, 0, place_on(1, t), key)];
    set_key(dg, t, spanning);
  }
}

FN void clear_padding(int token, int head) {
  origin_token = token;
  origin_index = head * key_dim + first_key() + thread_index();
  present = thread_index() < min(kKeyBlock, key_dim - first_key()) ? 1 : 0;
  set_key(dq, 0, 0.0F);
  set_key(dk, 0, 0.0F);
  set_key(dg, 0, 0.0F);
  set_key(da, 0, 0.0F);
  if (has_b) set_key(db, 0, 0.0F);
}

#include "scan_chunks.inc"

FN void run() { visit_window(group_index() / key_blocks() / heads, group_index() / key_blocks() % heads); }
