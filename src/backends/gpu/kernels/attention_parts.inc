// How decoding shares out its keys. The sequences of one token have their visible pages cut into parts of one size,
// which follows from the real lengths: about `wanted_parts` in all, and at most one more for each sequence.
#ifndef ATTENTION_PARTS_INC
#define ATTENTION_PARTS_INC

#include "attention_form.inc"

PARAMETER(int, wanted_parts)

struct Part {
  int row;     // Of the table, or sequence_capacity if the batch has no such part.
  Span peers;  // All the parts of that sequence.
  Span keys;
};

FN Span decoded_keys(int row) {
  if (row >= sequence_capacity) return span_of(0, 0);
  const Sequence sequence = sequence_at(row);
  return sequence.count == 1 ? visible_keys(sequence.position, sequence.position + 1) : span_of(0, 0);
}

FN int decoded_parts(int row, int part_pages) {
  const Span keys = decoded_keys(row);
  const int pages = (keys.end + kPageTokens - 1) / kPageTokens - keys.begin / kPageTokens;
  return (pages + part_pages - 1) / part_pages;
}

// Each subgroup walks the table for itself, a row to a lane.
FN Part find_part(int index) {
  int pages = 0;
  for (int row = lane_index(); row < sequence_capacity; row += kLanes) pages += decoded_parts(row, 1);
  const int part_pages = max(1, (subgroup_sum(pages) + wanted_parts - 1) / wanted_parts);

  Part part;
  part.row = sequence_capacity;
  part.peers = part.keys = span_of(0, 0);
  int passed = 0;
  for (int first = 0; first < sequence_capacity; first += kLanes) {
    const int parts = decoded_parts(first + lane_index(), part_pages);
    int through = parts;  // Of the rows from `first` to this lane's.
    UNROLL for (int gap = 1; gap < kLanes; gap *= 2) {
      const int earlier = shuffle(through, max(lane_index() - gap, 0));
      if (lane_index() >= gap) through += earlier;
    }
    const int lane = subgroup_sum(passed + through <= index ? 1 : 0);
    if (lane < kLanes) {
      part.row = first + lane;
      part.peers = span_of(passed + shuffle(through - parts, lane), passed + shuffle(through, lane));
      const Span keys = decoded_keys(part.row);
      const int page = keys.begin / kPageTokens + (index - part.peers.begin) * part_pages;
      part.keys = span_of(max(keys.begin, page * kPageTokens), min(keys.end, (page + part_pages) * kPageTokens));
      break;
    }
    passed += shuffle(through, kLanes - 1);
  }
  return part;
}

#endif
