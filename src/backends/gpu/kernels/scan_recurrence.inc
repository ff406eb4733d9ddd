// The only sequential part of the chunked scan. A state's columns are independent, so a group takes kSlice of them, for
// one head, through all the chunks of a sequence. It works on their transpose, which it keeps in registers, and fetches
// each chunk's operands while the one before is multiplied.
#include "scan_prepared.inc"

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
CONSTANT int kSlice = 32;

// [2 kChunk, kKeyBlock]. The writers, [kKeyBlock, 2 kChunk], take its place.
FN Panel reader_panel() { return panel_at(0, 2 * kChunk); }
FN Panel writer_panel() { return panel_at(0, kKeyBlock); }
// [kSlice, kKeyBlock]
FN Panel state_panel() { return panel_after(reader_panel(), kKeyBlock / 4, kSlice); }
// [kSlice, 2 kChunk]: the feedback and the inputs.
FN Panel value_panel() { return panel_after(state_panel(), kKeyBlock / 4, kSlice); }
// [2 kChunk, kChunk]
FN Panel mix_panel() { return panel_after(value_panel(), 2 * kChunk / 4, 2 * kChunk); }
// [kKeyBlock / 4, 4]
FN Panel faded_panel() { return panel_after(mix_panel(), kChunk / 4, kKeyBlock / 4); }

Sequence sequence;
int head;
int first_column;

// A team has 16 of the columns. Of those it has one kind of reader's results, and two tiles of each block of the state.
Tile state[2 * kHeld];
FN int team_column() { return team_index() % 2 * 16; }
FN int team_kind() { return team_index() / 2; }
FN int team_quad(int tile) { return (2 * team_kind() + tile) * 4; }

vec4 next_readers[4 * kHeld];
vec4 next_writers[4 * kHeld];
vec4 next_faded[kHeld];
vec4 next_mix;
vec4 next_inputs;

FN int rounds() { return kHeld == 1 ? key_blocks() : 1; }
FN int chunk_count() { return (sequence.count + kChunk - 1) / kChunk; }

// A `turn` counts chunks in the order of the pass. Those past the last have no tokens.
FN int first_of(int turn) { return sequence.start + max(in_order(turn, chunk_count()), 0) * kChunk; }
FN int count_of(int turn) {
  return turn < chunk_count() ? min(kChunk, sequence.start + sequence.count - first_of(turn)) : 0;
}

FN vec4 prepared_quad(int turn, int place, int index, bool present) {
  Float4s rows = Float4s(head_row(prepared, first_of(turn), head, prepared_width()));
  vec4 quad = vec4(0.0F);
  if (present && place < count_of(turn)) quad = rows.at[place * heads * (prepared_width() / 4) + index];
  return quad;
}

FN int first_quad(int part, int block) { return (part_start(part) + block * kKeyBlock) / 4; }

FN void fetch_readers(int held, int turn, int block) {
  UNROLL for (int n = 0; n < 4; ++n) {
    const int index = first_quad(kFeedbackReaders + n / 2, block) + copied_quad(16);
    next_readers[4 * held + n] = prepared_quad(turn, n % 2 * 8 + copied_row(16), index, n < 2 || has_output_readers());
  }
}

FN void stage_readers(int held) {
  UNROLL for (int n = 0; n < 4; ++n) {
    set_quad(reader_panel(), 8 * n + copied_row(16), copied_quad(16), next_readers[4 * held + n]);
  }
}

// A thread takes four keys of four tokens, and transposes them.
FN void fetch_writers(int held, int turn, int block) {
  const int index = first_quad(kFeedbackWriters + team_kind(), block) + thread_index() / 4 % 16;
  UNROLL for (int n = 0; n < 4; ++n) {
    next_writers[4 * held + n] =
        prepared_quad(turn, 4 * tile_quad() + n, index, team_kind() == 0 || has_input_writers());
  }
  next_faded[held] = prepared_quad(turn, 0, first_quad(kFaded, block) + thread_index(), thread_index() < 16);
}

FN void stage_writers(int held) {
  UNROLL for (int i = 0; i < 4; ++i) {
    vec4 quad;
    UNROLL for (int n = 0; n < 4; ++n) quad[n] = next_writers[4 * held + n][i];
    set_quad(writer_panel(), thread_index() / 4 % 16 * 4 + i, 4 * team_kind() + tile_quad(), quad);
  }
  if (thread_index() < 16) set_quad(faded_panel(), thread_index(), 0, next_faded[held]);
}

FN void fetch_inputs(int turn) {
  const int index = first_quad(kMixes, 0) + 4 * team_kind() + copied_quad(4);
  next_mix = prepared_quad(turn, copied_row(4) % kChunk, index, team_kind() == 0 || has_output_readers());
  Floats rows = head_row(inputs, first_of(turn), head, value_dim);
  const int column = first_column + thread_index() % kSlice;
  const int count = column < value_dim ? count_of(turn) : 0;
  UNROLL for (int i = 0; i < 4; ++i) {
    const int place = 4 * team_index() + i;
    next_inputs[i] = place < count ? rows.at[in_order(place, count) * heads * value_dim + column] : 0.0F;
  }
}

FN void stage_inputs() {
  set_quad(mix_panel(), copied_row(4), copied_quad(4), next_mix);
  set_quad(value_panel(), thread_index() % kSlice, 4 + team_index(), next_inputs);
}

// A tile's rows are columns in memory. Its own column i is `start + i * stride` there, and only `count` of those exist.
FN void store_tile(Floats matrix, int start, int stride, int count, Tile tile) {
  const int column = first_column + team_column() + tile_row();
  UNROLL for (int j = 0; j < 4; ++j) {
    const int i = 4 * tile_quad() + j;
    if (i < count && column < value_dim) matrix.at[start + i * stride + column] = tile.upper[j];
    if (i < count && column + 8 < value_dim) matrix.at[start + i * stride + column + 8] = tile.lower[j];
  }
}

FN Tile load_tile(Floats matrix, int start, int stride, int count) {
  const int column = first_column + team_column() + tile_row();
  Tile tile = zero_tile();
  UNROLL for (int j = 0; j < 4; ++j) {
    const int i = 4 * tile_quad() + j;
    if (i < count && column < value_dim) tile.upper[j] = matrix.at[start + i * stride + column];
    if (i < count && column + 8 < value_dim) tile.lower[j] = matrix.at[start + i * stride + column + 8];
  }
  return tile;
}

FN Floats state_before(int turn) {
  const int checkpoint = sequence.start / kChunk + (reverse ? chunk_count() - turn : turn);
  return head_state(states, has_slots ? sequence.slot : checkpoint, head);
}

FN void load_state(int held, int turn, int block) {
  const bool is_zero = turn == 0 && !(has_slots && sequence.position > 0);
  UNROLL for (int n = 0; n < 2; ++n) {
    const int key = block * kKeyBlock + 4 * team_quad(n);
    state[2 * held + n] = load_tile(state_before(turn), key * value_dim, value_dim, is_zero ? 0 : key_dim - key);
  }
}

FN void store_state(int held, int turn, int block) {
  UNROLL for (int n = 0; n < 2; ++n) {
    const int key = block * kKeyBlock + 4 * team_quad(n);
    store_tile(state_before(turn), key * value_dim, value_dim, key_dim - key, state[2 * held + n]);
  }
}

// The teams of kind 0 find the feedback, and the others the output.
FN void read_state(int turn) {
  const bool reads = team_kind() == 0 || has_output_readers();
  Tile sums = zero_tile();
  stage_inputs();
  fetch_inputs(turn + 1);
  for (int lap = 0; lap < rounds(); ++lap) {
    const bool is_last = lap + 1 == rounds();
    if (rounds() > 1) load_state(0, turn, lap);
    UNROLL for (int held = 0; held < kHeld; ++held) {
      stage_readers(held);
      fetch_readers(held, is_last ? turn + 1 : turn, is_last ? held : lap + 1);
      UNROLL for (int n = 0; n < 2; ++n)
          set_tile(corner(state_panel(), team_column(), team_quad(n)), state[2 * held + n]);
      sync_group();
      if (reads) {
        UNROLL for (int quad = 0; quad < kKeyBlock / 4; quad += 4) {
          multiply(sums, corner(state_panel(), team_column(), quad),
                   corner(reader_panel(), kChunk * team_kind(), quad));
        }
      }
      sync_group();
    }
  }
  if (!reads) return;
  multiply(sums, corner(value_panel(), team_column(), 4), corner(mix_panel(), kChunk * team_kind(), 0));
  if (team_kind() == 0) set_tile(corner(value_panel(), team_column(), 0), sums);
  if (team_kind() == 0 && !keeps_feedbacks) return;
  const int count = count_of(turn);
  const int stride = heads * value_dim;
  Floats rows = head_row(team_kind() == 0 ? feedbacks : outputs, first_of(turn), head, value_dim);
  store_tile(rows, in_order(0, count) * stride, reverse ? -stride : stride, count, sums);
}

FN void write_state(int turn) {
  const bool is_end = turn + 1 == chunk_count();
  if (is_end && !has_slots) return;
  for (int lap = 0; lap < rounds(); ++lap) {
    const bool is_last = lap + 1 == rounds();
    if (rounds() > 1) load_state(0, turn, lap);
    UNROLL for (int held = 0; held < kHeld; ++held) {
      stage_writers(held);
      fetch_writers(held, is_last ? turn + 1 : turn, is_last ? held : lap + 1);
      sync_group();
      UNROLL for (int n = 0; n < 2; ++n) {
        const vec4 faded = quad_of(faded_panel(), team_quad(n) + tile_quad(), 0);
        state[2 * held + n].upper *= faded;
        state[2 * held + n].lower *= faded;
      }
      for (int quad = 0; quad < (has_input_writers() ? 8 : 4); quad += 4) {
        UNROLL for (int n = 0; n < 2; ++n) {
          multiply(state[2 * held + n], corner(value_panel(), team_column(), quad),
                   corner(writer_panel(), 4 * team_quad(n), quad));
        }
      }
      if (is_end || keeps_checkpoints || rounds() > 1) store_state(held, turn + 1, lap + held);
      sync_group();
    }
  }
}

FN void run() {
  const int slices = (value_dim + kSlice - 1) / kSlice;
  first_column = group_index() % slices * kSlice;
  head = group_index() / slices % heads;
  for (int row = group_index() / slices / heads; row < sequence_capacity; row += side_by_side) {
    sequence = sequence_at(row);
    if (sequence.count == 0) break;
    if (sequence.count < shortest) continue;
    fetch_inputs(0);
    UNROLL for (int held = 0; held < kHeld; ++held) {
      fetch_readers(held, 0, held);
      fetch_writers(held, 0, held);
      load_state(held, 0, held);
    }
    for (int turn = 0; turn < chunk_count(); ++turn) {
      read_state(turn);
      write_state(turn);
    }
    sync_group();
  }
}
