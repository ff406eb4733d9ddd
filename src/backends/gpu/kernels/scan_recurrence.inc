// The only sequential part of the chunked scan. A state's columns are independent, so a group takes kSlice of them, for
// one head, through all the chunks of a sequence, and keeps them in registers.
//
// A chunk has a stage for each key block of its readers, and then one for each of its writers. A stage's operands are
// fetched kAhead stages early, into one of kBuffers, by the kernel's own functions: start_fetches(), then fetch_quad()
// for each, then end_fetches(). receive_fetches() completes the oldest stage's.
#include "scan_start.inc"

INPUT(Floats, prepared)
INPUT(Floats, inputs)
OUTPUT(Floats, feedbacks)
OUTPUT(Floats, outputs)
OUTPUT(Floats, states)  // A row for each slot if has_slots, or else laid out as the checkpoints are.
PARAMETER(bool, has_slots)
PARAMETER(bool, keeps_checkpoints)
PARAMETER(bool, keeps_feedbacks)
PARAMETER(int, side_by_side)  // How many sequences the launch takes at a time.

// Key blocks in registers. Where there are more, they take turns, and the state passes through `states`.
CONSTANT int kHeld = kHeadDim == 128 ? 2 : 1;

// A `turn` counts chunks in the order of the pass.
FN Panel state_panel() { return panel_at(0, kKeyBlock); }
FN Panel feedback_panel() { return panel_at(kStateQuads, kChunk); }
FN Panel input_panel(int turn) { return panel_at(kStateQuads + (1 + (turn & 1)) * kValueQuads, kChunk); }
FN Panel mix_panel(int turn) { return panel_at(kStateQuads + 3 * kValueQuads + (turn & 1) * kMixQuads, 2 * kChunk); }
// Both kinds of reader or writer, and then a quad of `faded` in each of the first rows.
FN Panel stage_panel(int ring_place) {
  return panel_at(kStateQuads + 3 * kValueQuads + 2 * kMixQuads + ring_place * kStageQuads, 2 * kChunk);
}

Sequence sequence;
int own_head;
int first_column;
int fetched_place;  // Of the next stage to be fetched, among the buffers.
int used_place;
Tile state[2 * kHeld];  // A team has 16 keys of each block.

FN int rounds() { return kHeld == 1 ? key_blocks() : 1; }
FN int chunk_count() { return (sequence.count + kChunk - 1) / kChunk; }
FN int first_of(int turn) { return sequence.start + in_order(turn, chunk_count()) * kChunk; }
FN int count_of(int turn) { return min(kChunk, sequence.start + sequence.count - first_of(turn)); }
FN int following(int ring_place) { return ring_place + 1 == kBuffers ? 0 : ring_place + 1; }

FN void fetch_prepared(int n, int destination, int turn, int place, int index) {
  Floats rows = head_row(prepared, first_of(turn), own_head, prepared_width());
  fetch_quad(n, destination, rows, place * heads * prepared_width() + index, place < count_of(turn) ? 4 : 0, true);
}

FN void fetch_inputs(int turn) {
  const int row = copied_row(4);
  const int mix_column = part_start(kMixes) + row / kChunk * kChunk + 4 * copied_quad(4);
  if (row < kChunk || has_output_readers()) {
    fetch_prepared(4, work_index(mix_panel(turn), row, copied_quad(4)), turn, row % kChunk, mix_column);
  }
  const int place = copied_row(kSlice / 4);
  const int column = first_column + 4 * copied_quad(kSlice / 4);
  fetch_quad(5, work_index(input_panel(turn), place, copied_quad(kSlice / 4)),
             head_row(inputs, first_of(turn), own_head, value_dim),
             in_order(place, count_of(turn)) * heads * value_dim + column,
             place < count_of(turn) ? value_dim - column : 0, kAligned);
}

FN void fetch_stage(int turn, int stage) {
  const bool reads = stage < key_blocks();
  const int first_key = (reads ? stage : stage - key_blocks()) * kKeyBlock;
  const bool has_both_kinds = reads ? has_output_readers() : has_input_writers();
  const Panel panel = stage_panel(fetched_place);
  UNROLL for (int n = 0; n < 4; ++n) {
    const int index =
        part_start((reads ? kFeedbackReaders : kFeedbackWriters) + n / 2) + first_key + 4 * copied_quad(16);
    const int place = n % 2 * 8 + copied_row(16);
    if (n < 2 || has_both_kinds) {
      fetch_prepared(n, work_index(corner(panel, n / 2 * kChunk, 0), place, copied_quad(16)), turn, place, index);
    }
  }
  if (stage == 0) fetch_inputs(turn);
  if (!reads && thread_index() < kKeyBlock / 4) {
    const int index = part_start(kFaded) + first_key + 4 * thread_index();
    fetch_prepared(4, work_index(panel, thread_index(), kKeyBlock / 4), turn, 0, index);
  }
}

// `stage` may run on into the next turn.
FN void fetch(int turn, int stage) {
  const int later = stage < 2 * key_blocks() ? 0 : 1;
  start_fetches();
  if (turn + later < chunk_count()) fetch_stage(turn + later, stage - later * 2 * key_blocks());
  end_fetches();
  fetched_place = following(fetched_place);
}

// A barrier must come between the last stage's reads and this.
FN Panel begin_stage(int turn, int stage) {
  receive_fetches();
  fetch(turn, stage + kAhead);
  sync_group();
  const Panel panel = stage_panel(used_place);
  used_place = following(used_place);
  return panel;
}

// Of this thread's quad in one half of the slice.
FN int own_column(int part) { return first_column + 16 * part + 4 * tile_quad(); }

FN void store_quad(Floats matrix, int row_start, bool present, int part, vec4 quad) {
  const int index = row_start + own_column(part);
  if (kAligned) {
    if (present) Float4s(matrix).at[index >> 2] = quad;
  } else {
    UNROLL for (int i = 0; i < 4; ++i) {
      if (present && own_column(part) + i < value_dim) matrix.at[index + i] = quad[i];
    }
  }
}

FN Floats state_before(int turn) {
  const int checkpoint = sequence.start / kChunk + (reverse ? chunk_count() - turn : turn);
  return head_state(states, has_slots ? sequence.slot : checkpoint, own_head);
}

FN int upper_key(int block) { return block * kKeyBlock + 16 * team_index() + tile_row(); }
FN bool has_key(int key) { return kHeadDim > 0 || key < key_dim; }

FN vec4 state_quad(int turn, int key, int part) {
  const bool is_first = turn == 0 && !(has_slots && sequence.position > 0);
  const bool present = has_key(key) && (!is_first || has_first_state);
  const int column = own_column(part);
  Floats source = state_before(turn);
  if (is_first) source = head_state(first_state, 0, own_head);
  return load_quad(source, key * value_dim + column, present ? value_dim - column : 0, kAligned);
}

FN void load_state(int held, int turn, int block) {
  UNROLL for (int part = 0; part < 2; ++part) {
    state[2 * held + part].upper = state_quad(turn, upper_key(block), part);
    state[2 * held + part].lower = state_quad(turn, upper_key(block) + 8, part);
  }
}

FN void store_state(int held, int turn, int block) {
  const int key = upper_key(block);
  UNROLL for (int part = 0; part < 2; ++part) {
    store_quad(state_before(turn), key * value_dim, has_key(key), part, state[2 * held + part].upper);
    store_quad(state_before(turn), (key + 8) * value_dim, has_key(key + 8), part, state[2 * held + part].lower);
  }
}

FN void store_result(Floats matrix, int turn, int place, int part, vec4 quad) {
  store_quad(head_row(matrix, first_of(turn), own_head, value_dim), in_order(place, count_of(turn)) * heads * value_dim,
             place < count_of(turn), part, quad);
}

// Two teams find the feedback, and two the output, each for half of the slice.
FN void read_state(int turn) {
  const int kind = team_index() / 2;
  const int part = team_index() % 2;
  const bool reads = kind == 0 || has_output_readers();
  Tile sums = zero_tile();
  for (int lap = 0; lap < rounds(); ++lap) {
    if (rounds() > 1) load_state(0, turn, lap);
    UNROLL for (int held = 0; held < kHeld; ++held) {
      UNROLL for (int n = 0; n < 2; ++n) set_tile(corner(state_panel(), 16 * team_index(), 4 * n), state[2 * held + n]);
      const Panel readers = begin_stage(turn, lap + held);
      if (reads) {
        for (int key = 0; key < kKeyBlock; key += 16) {
          multiply(sums, corner(readers, kChunk * kind, key / 4), transposed(corner(state_panel(), key, 4 * part)));
        }
      }
      sync_group();
    }
  }
  if (!reads) return;
  multiply(sums, corner(mix_panel(turn), kChunk * kind, 0), transposed(corner(input_panel(turn), 0, 4 * part)));
  if (kind == 0) set_tile(corner(feedback_panel(), 0, 4 * part), sums);
  if (kind == 0 && !keeps_feedbacks) return;
  store_result(kind == 0 ? feedbacks : outputs, turn, tile_row(), part, sums.upper);
  store_result(kind == 0 ? feedbacks : outputs, turn, tile_row() + 8, part, sums.lower);
}

FN float faded_at(Panel writers, int key) { return work[work_index(writers, key / 4, kKeyBlock / 4) + key % 4]; }

FN void write_state(int turn) {
  const bool stores = turn + 1 == chunk_count() ? has_slots : keeps_checkpoints || rounds() > 1;
  for (int lap = 0; lap < rounds(); ++lap) {
    if (rounds() > 1) load_state(0, turn, lap);
    UNROLL for (int held = 0; held < kHeld; ++held) {
      const Panel writers = begin_stage(turn, key_blocks() + lap + held);
      UNROLL for (int part = 0; part < 2; ++part) {
        state[2 * held + part].upper *= faded_at(writers, upper_key(0));
        state[2 * held + part].lower *= faded_at(writers, upper_key(0) + 8);
      }
      for (int kind = 0; kind < (has_input_writers() ? 2 : 1); ++kind) {
        const Panel values = kind == 0 ? feedback_panel() : input_panel(turn);
        UNROLL for (int part = 0; part < 2; ++part) {
          multiply(state[2 * held + part], transposed(corner(writers, kChunk * kind, 4 * team_index())),
                   transposed(corner(values, 0, 4 * part)));
        }
      }
      if (stores) store_state(held, turn + 1, lap + held);
      sync_group();
    }
  }
}

FN void run() {
  const int slices = (value_dim + kSlice - 1) / kSlice;
  first_column = group_index() % slices * kSlice;
  own_head = group_index() / slices % heads;
  for (int row = group_index() / slices / heads; row < sequence_capacity; row += side_by_side) {
    sequence = sequence_at(row);
    if (sequence.count == 0) break;
    if (sequence.count < shortest) continue;
    fetched_place = 0;
    used_place = 0;
    UNROLL for (int stage = 0; stage < kAhead; ++stage) fetch(0, stage);
    UNROLL for (int held = 0; held < kHeld; ++held) load_state(held, 0, held);
    for (int turn = 0; turn < chunk_count(); ++turn) {
      read_state(turn);
      write_state(turn);
    }
  }
}
